"""What must hold before TorchServe starts. Its own launcher reports none of this, and exits with 0."""

import errno
import ipaddress
import os
import re
import socket
import subprocess

from serve.errors import InputError

HOST = "127.0.0.1"
EVERY_ADDRESS = "0.0.0.0"
PORT_ROLES = ("predictions", "management", "metrics")
HIGHEST_PORT = 65536 - len(PORT_ROLES)
OLDEST_JAVA = 17

INSTALL_JAVA = (
    f"install Java {OLDEST_JAVA} or newer (`apt install default-jre-headless`, `brew install openjdk` "
    "or `conda install openjdk`), and put it on PATH or point JAVA_HOME at it"
)


def check_java() -> int:
    """Find Java as TorchServe does, and check and return its version."""
    home = os.environ.get("JAVA_HOME")
    java = f"{home}/bin/java" if home else "java"
    try:
        result = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace")
    except OSError:
        where = f"under JAVA_HOME ({home})" if home else "on PATH"
        raise InputError(f"TorchServe needs Java, and there is none {where}; {INSTALL_JAVA}") from None
    # Java 8 calls itself 1.8.
    version = re.search(r'version "(?:1\.)?(\d+)', result.stderr)
    if result.returncode or not version:
        raise InputError(f"`{java} -version` failed ({result.stderr.strip()}); {INSTALL_JAVA}")
    if int(version[1]) < OLDEST_JAVA:
        raise InputError(f"Java {version[1]} is too old for TorchServe; {INSTALL_JAVA}")
    return int(version[1])


def checked_host(text: str, *, keyless: bool, allow_keyless: bool) -> str:
    """The address that `text` names, if predictions may be served on it."""
    try:
        address = ipaddress.IPv4Address(HOST if text == "localhost" else text)
    except ValueError:
        raise InputError(
            f"--host {text!r} is not an IPv4 address, and TorchServe takes no other; "
            f"give one of this machine's, or {EVERY_ADDRESS} for them all"
        ) from None
    if keyless and not (address.is_loopback or allow_keyless):
        raise InputError(
            f"with --no-auth, anyone who can reach {address} could use the model; "
            "leave auth on, or add --open-to-anyone if that is meant"
        )
    return str(address)


def check_ports(first: int, host: str = HOST) -> None:
    """Check that `first` is free on `host`, and the two ports after it on loopback."""
    if not 1 <= first <= HIGHEST_PORT:
        raise InputError(
            f"port {first} is out of range; choose a --port from 1 to {HIGHEST_PORT}, "
            "since the next two are used as well"
        )
    for port, role in enumerate(PORT_ROLES, first):
        with socket.socket() as probe:
            # As the server does, so that the closed connections of its last run do not count.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host if port == first else HOST, port))
            except OSError as error:
                if error.errno == errno.EADDRNOTAVAIL:
                    raise InputError(f"{host} is not this machine's address; choose another --host") from None
                cause = "is in use" if error.errno == errno.EADDRINUSE else f"is barred ({error.strerror})"
                raise InputError(
                    f"port {port} ({role}) {cause}; free it or choose another --port. "
                    "The server takes that port and the next two."
                ) from None

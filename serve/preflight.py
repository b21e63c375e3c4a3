"""What must hold before TorchServe starts. Its own launcher reports none of this, and exits with 0."""

import errno
import os
import re
import socket
import subprocess

from serve.errors import InputError

HOST = "127.0.0.1"
PORT_ROLES = ("predictions", "management", "metrics")
HIGHEST_PORT = 65536 - len(PORT_ROLES)
OLDEST_JAVA = 17

INSTALL_JAVA = (
    f"install Java {OLDEST_JAVA} or newer (`apt install default-jre-headless`, `brew install openjdk` "
    "or `conda install openjdk`), and put it on PATH or point JAVA_HOME at it"
)


def check_java() -> None:
    """Find Java as TorchServe does, and check its version."""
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


def check_ports(first: int) -> None:
    """Check that `first` and the two ports after it are free."""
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
                probe.bind((HOST, port))
            except OSError as error:
                cause = "is in use" if error.errno == errno.EADDRINUSE else f"is barred ({error.strerror})"
                raise InputError(
                    f"port {port} ({role}) {cause}; free it or choose another --port. "
                    "The server takes that port and the next two."
                ) from None

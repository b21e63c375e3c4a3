"""The gateway's one lasting key, and the passing keys of the workspace's TorchServe."""

import base64
import secrets
from pathlib import Path

from filelock import FileLock

from serve.errors import InputError
from serve.server.files import key_headers, server_folder
from serve.utils.http import checked_secret

SHORTEST_KEY = 16


def key_file(state: Path) -> Path:
    return state / "gateway" / "key"


def lasting_key(state: Path) -> str:
    """The workspace's key, made on first use."""
    file = key_file(state)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Whatever the workspace's own .gitignore says, the key stays out of git.
    file.with_name(".gitignore").write_text("*\n")
    with FileLock(file.with_name("lock")):
        if not file.exists():
            file.touch(mode=0o600)
            file.write_text(secrets.token_urlsafe(32) + "\n")
        return checked_key(file.read_text("utf-8-sig", errors="replace"), f"the key in {file}")


def checked_key(text: str, what: str) -> str:
    if len(key := checked_secret(text, what)) < SHORTEST_KEY:
        raise InputError(f"{what} is too easy to guess; use at least {SHORTEST_KEY} characters")
    return key


def presents(authorization: str, key: str) -> bool:
    """Whether the header holds `key`, as a Bearer token or as the password of any Basic user."""
    scheme, _, value = authorization.partition(" ")
    given = value.strip().encode(errors="replace")
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return scheme.lower() in ("basic", "bearer") and secrets.compare_digest(given, key.encode())


def server_headers(state: Path, port: int) -> dict[str, str]:
    """The prediction key of the workspace's server on `port`, if it has one."""
    return key_headers(server_folder(state, port))

"""A server's folder, through which the workspace's other commands find it and reach it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from serve.errors import InputError
from serve.server.preflight import EVERY_ADDRESS, HOST
from serve.utils.files import write_whole

if TYPE_CHECKING:  # The doctor reads this folder even where onnxruntime does not import.
    from serve.inference.runtime import Device

KEY_FILE = "key_file.json"
LOG_FILE = "torchserve.log"
CONSOLE_FILE = "console.log"
SETTINGS_FILE = "settings.json"
LOCK_FILE = "lock"
STORE = "store"
"""A link to the folder of slots."""


@dataclass(frozen=True)
class Settings:
    port: int = 8080
    auth: bool = True
    device: "Device" = "auto"
    host: str = HOST
    """Of the prediction port alone."""
    capture: str = ""
    """The folder for a sample of the served images. Empty keeps none."""

    @property
    def reachable_host(self) -> str:
        return HOST if self.host == EVERY_ADDRESS else self.host

    @property
    def url(self) -> str:
        return f"http://{self.reachable_host}:{self.port}"

    @property
    def management_url(self) -> str:
        return f"http://{HOST}:{self.port + 1}"

    @property
    def metrics_url(self) -> str:
        return f"http://{HOST}:{self.port + 2}"


def server_folder(state: Path, port: int) -> Path:
    return state / f"serve-{port}"


@contextmanager
def claimed(state: Path, settings: Settings) -> Iterator[Path]:
    """The folder for a server's files. It counts as running until the block, or this process, ends."""
    folder = server_folder(state.resolve(), settings.port)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Whatever the workspace's own .gitignore says, keys stay out of git.
    (state / ".gitignore").write_text("*\n")
    try:
        held = FileLock(folder / LOCK_FILE).acquire(timeout=1)  # `running` takes it for a moment.
    except Timeout:
        raise InputError(
            f"another `acclimate serve` has port {settings.port}; stop it or choose another --port"
        ) from None
    with held:
        write_whole(folder / SETTINGS_FILE, json.dumps(asdict(settings)))
        yield folder


def running(state: Path) -> list[Path]:
    """The folders of the servers that run now."""
    return [lock.parent for lock in sorted(state.glob(f"serve-*/{LOCK_FILE}")) if _is_held(lock)]


def read_settings(folder: Path) -> Settings:
    return Settings(**json.loads((folder / SETTINGS_FILE).read_bytes()))


def key_headers(folder: Path, role: str = "inference") -> dict[str, str]:
    """Read afresh for each request, since every start of TorchServe makes new keys."""
    try:
        keys = json.loads((folder / KEY_FILE).read_bytes())
    except (FileNotFoundError, json.JSONDecodeError):  # Auth is off, or the server is down or starting.
        return {}
    return {"Authorization": f"Bearer {keys[role]['key']}"}


def _is_held(lock: Path) -> bool:
    try:
        with FileLock(lock).acquire(timeout=0.1, poll_interval=0.01):  # Another command may be looking too.
            return False
    except Timeout:
        return True

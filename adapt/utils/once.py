"""Costly files that are made once, and found again by a hash of what made them."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from serve.utils.files import atomic, file_digest


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


@cache
def code_fingerprint(*packages: str) -> str:
    """A hash of the installed files of these packages."""
    paths = (path for package in packages for path in sorted(Path(str(files(package))).rglob("*")))
    return fingerprint(
        [file_digest(path) for path in paths if "__pycache__" not in path.parts and path.is_file()]
    )


def made_once(path: Path, write: Callable[[Path], object]) -> Path:
    """`path`, which `write` makes if it is not there. Other processes wait for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with atomic(path) as temporary:
                write(temporary)
    Path(f"{path}.lock").touch()  # Its time is that of the last use.
    return path


def forget_unused(folder: Path, days: float) -> None:
    """Delete what `made_once` has made there, and has not been asked for in so many days."""
    for lock in folder.glob("*.lock"):
        if time.time() - lock.stat().st_mtime > days * 86_400:
            lock.with_suffix("").unlink(missing_ok=True)

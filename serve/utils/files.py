"""Reading, writing and hashing files."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from serve.errors import InputError

SCRATCH_PREFIX = ".partial-"


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """An empty, hidden folder under `parent`. Those that killed processes left there are removed first."""
    parent.mkdir(parents=True, exist_ok=True)
    # `contents` is made under the lock, so where it exists, a free lock means that its owner is gone.
    for left in list(parent.glob(f"{SCRATCH_PREFIX}*")):
        with suppress(OSError):  # It is in use, or another user's.
            if (left / "contents").exists():
                with FileLock(left / "lock", blocking=False):
                    shutil.rmtree(left)
    with (
        tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=parent, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, "lock")),
    ):
        (contents := Path(name, "contents")).mkdir()
        yield contents


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` when the block succeeds, so no reader sees half a file.

    A file that exists keeps its permissions and group. Until then, only its owner can reach the new one.
    """
    with scratch(path.parent) as folder:
        yield (temporary := folder / path.name)
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # Else a power cut could keep the new name and lose the bytes.
        with suppress(OSError, AttributeError):  # It is new, we are not in its group, or this is Windows.
            os.chown(temporary, -1, path.stat().st_gid)
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        temporary.replace(path)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """A temporary folder that becomes `folder` when the block succeeds."""
    with scratch(folder.parent) as temporary:
        yield temporary
        try:
            temporary.rename(folder)
        except OSError:
            if not folder.is_dir():  # Else another run got there first, with the same contents.
                raise


def write_whole(path: Path, contents: str | bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(contents.encode() if isinstance(contents, str) else contents)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None

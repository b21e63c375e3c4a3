"""The hashes of a folder's files, remembered, so that only new and changed files are read again."""

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from adapt.data.cache import open_database
from adapt.utils.console import progress
from adapt.utils.storage import is_remote
from adapt.utils.streams import chunks, look_ahead
from serve.utils.files import file_digest

FILES_PER_COMMIT = 1000
CLOCK_TICK_SECONDS = 0.02


def digest_files(root: Path, stamps: Mapping[str, str]) -> dict[str, str | OSError]:
    """For each name under `root`, the file's SHA-256 or why it cannot be read."""
    key = hashlib.sha256(os.fsencode(str(root.resolve()))).hexdigest()
    with open_database(f"digests-v1/{key}") as database:
        database.execute("CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, stamp TEXT, digest TEXT)")
        remembered = database.execute("SELECT name, stamp, digest FROM files")
        found = {name: digest for name, stamp, digest in remembered if stamps.get(name) == stamp}
        missing = [name for name in stamps if name not in found]
        outcomes = progress(_read(root, missing), f"Reading {root}", len(missing))
        for batch in map(dict, chunks(outcomes, FILES_PER_COMMIT)):
            rows = [(name, stamps[name], digest) for name, digest in batch.items() if isinstance(digest, str)]
            with database:
                database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)
            found |= batch
    return {name: found[name] for name in stamps}


def _read(root: Path, names: list[str]) -> Iterator[tuple[str, str | OSError]]:
    # A file that changes in the tick in which it was stamped keeps its stamp.
    time.sleep(CLOCK_TICK_SECONDS)
    return zip(names, (look_ahead if is_remote(root) else map)(partial(_digest, root), names), strict=True)


def _digest(root: Path, name: str) -> str | OSError:
    try:
        return file_digest(root / name)
    except OSError as error:
        # A store that fails now may answer next time, so its images are not left out.
        if is_remote(root):
            raise
        return error

"""The feature cache: one vector for each backbone graph and image content, shared by all workspaces."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from adapt.utils.streams import chunks
from serve.errors import InputError

DIGESTS_PER_QUERY = 512


def cache_dir() -> Path:
    """Where features and downloads are kept. It is safe to delete."""
    return Path(os.environ.get("ACCLIMATE_CACHE") or user_cache_path("acclimate"))


class FeatureCache:
    """SQLite holds it, so that a killed run or two runs at once cannot leave half a vector.

    It keeps the default journal: a write-ahead log is not safe in a home folder on a network.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS features (digest TEXT PRIMARY KEY, vector BLOB)")

    def lacking(self, digests: Iterable[str]) -> set[str]:
        lacking: set[str] = set()
        for chunk in chunks(digests, DIGESTS_PER_QUERY):
            lacking |= set(chunk) - {digest for (digest,) in self._select("digest", chunk)}
        return lacking

    def read(self, digests: Iterable[str]) -> Iterator[NDArray[np.float32]]:
        """Their vectors in order, some hundred rows at a time. The cache must have them all."""
        for chunk in chunks(digests, DIGESTS_PER_QUERY):
            vectors = dict(self._select("digest, vector", chunk))
            yield np.stack([np.frombuffer(vectors[digest], np.float32) for digest in chunk])

    def put(self, vectors: Iterable[tuple[str, NDArray[np.float32]]]) -> None:
        """The first vector for a digest stays, so that all who share the cache get the same bits."""
        with self._database:
            rows = ((digest, vector.tobytes()) for digest, vector in vectors)
            self._database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", rows)

    def _select(self, columns: str, digests: Sequence[str]) -> list[tuple]:
        query = f"SELECT {columns} FROM features WHERE digest IN ({','.join('?' * len(digests))})"
        return self._database.execute(query, digests).fetchall()


@contextmanager
def open_cache(key: str) -> Iterator[FeatureCache]:
    with open_database(f"features-v1/{key}") as database:
        yield FeatureCache(database)


def database_path(name: str) -> Path:
    return cache_dir() / f"{name}.sqlite"


@contextmanager
def open_database(name: str | None) -> Iterator[sqlite3.Connection]:
    """One with no name is a temporary file."""
    path = database_path(name) if name else ""
    if isinstance(path, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=600)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise InputError(
            f"cannot use the cache {path} ({error}); free space on its disk, or set ACCLIMATE_CACHE "
            "to a folder with room. What it holds is kept, and the next run goes on from there"
        ) from None
    except sqlite3.DatabaseError as error:
        raise InputError(f"the cache {path} is damaged ({error}); delete it, and run again") from None

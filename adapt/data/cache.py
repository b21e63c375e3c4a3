"""The feature cache: one vector for each backbone graph and image content, shared by all workspaces."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path


def cache_dir() -> Path:
    """Where features and downloads are kept. It is safe to delete."""
    return Path(os.environ.get("ACCLIMATE_CACHE") or user_cache_path("acclimate"))


class FeatureCache:
    """SQLite holds it, so that a killed run or two runs at once cannot leave half a vector."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE IF NOT EXISTS features (digest TEXT PRIMARY KEY, vector BLOB)")

    def get(self, digest: str) -> NDArray[np.float32] | None:
        row = self._database.execute("SELECT vector FROM features WHERE digest = ?", (digest,)).fetchone()
        return np.frombuffer(row[0], np.float32) if row else None

    def put(self, digests: Iterable[str], vectors: NDArray[np.float32]) -> None:
        with self._database:
            rows = zip(digests, (vector.tobytes() for vector in vectors), strict=True)
            self._database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)


@contextmanager
def open_cache(graph_digest: str) -> Iterator[FeatureCache]:
    path = cache_dir() / "features-v1" / f"{graph_digest}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=600)) as database:
        yield FeatureCache(database)

"""The images to answer and the answers so far, on disk. Memory stays flat, and a stopped run can go on."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from adapt.data.cache import database_path, open_database
from adapt.predict.output import PredictionRow

ANSWERS_PER_COMMIT = 256


class Image(NamedTuple):
    id: str
    location: str
    """An absolute path, or a URL."""
    stamp: str
    """It changes when the file does."""


class Ledger:
    """Names are stored as bytes, since they need not be UTF-8."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(
            """
            CREATE TABLE IF NOT EXISTS answers (location PRIMARY KEY, stamp, answer, failed);
            DELETE FROM answers WHERE failed;
            CREATE TEMP TABLE images (id BLOB UNIQUE, location BLOB, stamp TEXT, part INT, place INT);
            CREATE INDEX temp.in_order ON images (part, place, id);
            """
        )
        self._parts = 0

    def add(self, images: Iterable[Image], by_name: bool) -> int:
        """Returns how many there were. They keep their order, unless they are to be sorted `by_name`."""
        self._parts, count = self._parts + 1, 0
        with self._database:
            for count, (name, location, stamp) in enumerate(images, 1):
                row = os.fsencode(name), os.fsencode(location), stamp, self._parts, 0 if by_name else count
                self._database.execute("INSERT OR IGNORE INTO images VALUES (?, ?, ?, ?, ?)", row)
        return count

    def settle(self) -> tuple[int, int]:
        """Note which images lack an answer. Returns their number, and that of all."""
        self._database.executescript(
            """
            CREATE TEMP TABLE waiting AS SELECT id, location, stamp FROM images
            LEFT JOIN answers USING (location, stamp) WHERE answer IS NULL ORDER BY part, place, id
            """
        )
        return self._database.execute(
            "SELECT (SELECT count(*) FROM waiting), count(*) FROM images"
        ).fetchone()

    def waiting(self) -> Iterator[Image]:
        for name, location, stamp in self._database.execute("SELECT * FROM waiting ORDER BY rowid"):
            yield Image(os.fsdecode(name), os.fsdecode(location), stamp)

    def keep(self, answers: Iterable[PredictionRow]) -> None:
        """One for each of `waiting`, in its order."""
        pairs = zip(answers, self.waiting(), strict=True)
        rows = (
            (os.fsencode(one.location), one.stamp, json.dumps(row), bool(row.error)) for row, one in pairs
        )
        chunk: list[Any] = []
        try:
            for row in rows:
                chunk.append(row)
                if len(chunk) == ANSWERS_PER_COMMIT:
                    self._commit(chunk)
        finally:
            self._commit(chunk)

    def _commit(self, rows: list[Any]) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)
        rows.clear()

    def answers(self) -> Iterator[tuple[str, PredictionRow]]:
        query = "SELECT id, answer FROM images LEFT JOIN answers USING (location) ORDER BY part, place, id"
        for name, answer in self._database.execute(query):
            yield os.fsdecode(name), PredictionRow(*json.loads(answer))


@contextmanager
def open_ledger(key: str | None) -> Iterator[Ledger]:
    """One with a `key` outlives a run that fails or is stopped."""
    name = key and f"predictions-v1/{key}"
    with open_database(name) as database:
        yield Ledger(database)
    if name:
        database_path(name).unlink(missing_ok=True)

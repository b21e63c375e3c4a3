"""A record of every answer and correction. Git and DVC ignore it, and lines are only ever appended."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from adapt.data.tables import Row
from adapt.utils.names import UNKNOWN_NAME, fold, tidy
from adapt.workspace.layout import STATE
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
JOURNAL = STATE / "answers.jsonl"

Action = Literal["new", "renewed", "corrected", "removed", "edited", "same", "kept"]
"""`renewed` replaces an `unknown` from before a class was added. `edited` was found in labels.csv."""
NO_CHANGE = ("same", "kept")
"""labels.csv had this answer already, or kept another."""


class Stamp(NamedTuple):
    """Which labeling page saved an answer, and when the answer was given there."""

    page: str
    time: datetime


class Event(BaseModel):
    format_version: int = FORMAT_VERSION
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    cells: dict[str, str]
    stamp: Stamp | None = None
    former_id: str | None = None
    """That of the row before the change, if it had no hash. It may have been typed another way."""

    @property
    def row(self) -> Row:
        return Row(0, self.cells)


class History:
    """The changes to one picture's row of labels.csv."""

    def __init__(self, first: Event) -> None:
        self.last = first
        self._earlier: set[tuple[str, str]] = set()

    def append(self, event: Event) -> None:
        self._earlier.add(_meaning(self.last.cells))
        self.last = event

    @property
    def is_removed(self) -> bool:
        return self.last.action == "removed"

    def is_undone_by(self, cells: Mapping[str, str]) -> bool:
        """Whether `cells` hold an answer that has since been corrected, or cleared on a labeling page."""
        is_forgotten = self.is_removed and not self.last.stamp
        return not is_forgotten and _meaning(cells) in self._earlier - {_meaning(self.last.cells)}


def _meaning(cells: Mapping[str, str]) -> tuple[str, str]:
    """What a row says about its picture. Two `unknown`s differ if other classes were offered."""
    label = fold(cells.get("label", ""))
    return label, cells.get("offered", "").lower() if label == UNKNOWN_NAME else ""


class Journal:
    """Use it under the workspace's lock on the answers."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self.histories: list[History] = []
        self.from_pages: dict[tuple[str, str], list[Event]] = defaultdict(list)
        """All that was imported from the labeling pages, by hash and page."""
        self._by_content: dict[str, History] = {}
        self._by_id: dict[str, History] = {}

    def history(self, row: Row) -> History | None:
        """Two rows are about one picture if their hashes are equal or, where one has none, their ids."""
        sha256 = row["sha256"].lower()
        for found in (self._by_content.get(sha256), self._by_id.get(tidy(row["id"]))):
            if found and (not sha256 or found.last.row["sha256"].lower() in ("", sha256)):
                return found
        return None

    def catch_up(self) -> None:
        """Read the lines that have been appended since the last call."""
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                with suppress(ValidationError):  # A line that a crash cut short.
                    self._take(Event.model_validate_json(line))
                self._offset += len(line)

    def append(self, events: Iterable[Event]) -> None:
        if not (text := "".join(event.model_dump_json(exclude_none=True) + "\n" for event in events)):
            return
        with self._path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + text.encode())
            file.flush()
            os.fsync(file.fileno())
        self.catch_up()

    def _take(self, event: Event) -> None:
        refuse_newer(self._path, event.format_version, FORMAT_VERSION)
        sha256 = event.row["sha256"].lower()
        if event.stamp:
            self.from_pages[sha256, event.stamp.page].append(event)
        if event.action in NO_CHANGE:
            return
        former = self._by_id.get(tidy(event.former_id)) if event.former_id else None
        if history := former or self.history(event.row):
            history.append(event)
        else:
            self.histories.append(history := History(event))
        self._by_id[tidy(event.row["id"])] = history
        if sha256:
            self._by_content[sha256] = history

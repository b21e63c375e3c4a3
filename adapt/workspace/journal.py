"""A record of every answer and correction. Git and DVC ignore it, and lines are only ever appended."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from adapt.utils.names import UNKNOWN_NAME, fold, tidy
from adapt.workspace.layout import STATE
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
JOURNAL = STATE / "answers.jsonl"


class Stamp(NamedTuple):
    """Which labeling page saved an answer, and when the answer was given there."""

    page: str
    time: datetime


class Event(BaseModel):
    format_version: int = FORMAT_VERSION
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Literal["added", "edited", "removed", "confirmed", "declined"]
    """`edited`: found in labels.csv. The last two: a page's answer that left labels.csv as it was."""
    row: dict[str, str]
    """The cells in labels.csv that are not empty, by column."""
    stamp: Stamp | None = None


def meaning(cells: Mapping[str, str]) -> tuple[str, str]:
    """What a row says about its picture. Two `unknown`s differ if other classes were offered."""
    label = fold(cells.get("label", ""))
    return label, cells.get("offered", "").lower() if label == UNKNOWN_NAME else ""


class History:
    """All that was ever said about one picture."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.row: dict[str, str] = {}
        """What labels.csv should hold now. Empty if the answer was removed on purpose."""
        self.sha256 = ""
        self.is_cleared = False
        """Whether a labeling page removed the answer, which is a correction like any other."""

    def is_undone_by(self, cells: Mapping[str, str]) -> bool:
        """Whether `cells` hold an answer that has since been corrected."""
        earlier = (meaning(event.row) for event in self.events if event.action in ("added", "edited"))
        return (
            (bool(self.row) or self.is_cleared)
            and meaning(cells) != meaning(self.row)
            and meaning(cells) in earlier
        )

    def is_from(self, page: str, label: str) -> bool:
        saved = (
            event.row.get("label", "") for event in self.events if event.stamp and event.stamp.page == page
        )
        return fold(label) in map(fold, saved)


class Journal:
    """Use it under the workspace's lock on the answers."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self.histories: list[History] = []
        self._by_content: dict[str, History] = {}
        self._by_id: dict[str, History] = {}

    def history(self, name: str, sha256: str) -> History | None:
        """Two rows are about one picture if their hashes are equal or, where one has none, their ids."""
        for found in (self._by_content.get(sha256), self._by_id.get(tidy(name))):
            if found and (not sha256 or found.sha256 in ("", sha256)):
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
        name, sha256 = event.row.get("id", ""), event.row.get("sha256", "").lower()
        if (history := self.history(name, sha256)) is None:
            self.histories.append(history := History())
        history.events.append(event)
        if event.action not in ("confirmed", "declined"):
            history.row, history.sha256 = {} if event.action == "removed" else event.row, sha256
            history.is_cleared = not history.row and event.stamp is not None
            self._by_id[tidy(name)] = history
        if sha256:
            self._by_content[sha256] = history

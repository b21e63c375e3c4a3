"""Which models were released, and which one is live. Servers follow this record, and never the reverse."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Self

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, BaseModel, Field, model_validator

from serve.errors import InputError
from serve.utils.files import write_whole
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
LOCK_FILE = "releases.lock"

FolderName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class Figures(BaseModel, frozen=True):
    """From the run that built the model, in percent."""

    labels: int | None = None
    called_unknown: float | None = None
    scored_on: str | None = None
    accuracy: float | None = None
    hos: float | None = None
    audited: int | None = None
    """A count: the answers behind an audit's `accuracy`."""


class Entry(BaseModel, frozen=True):
    released: AwareDatetime
    figures: Figures


class Record(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    releases: dict[FolderName, Entry] = {}
    """Oldest first."""
    trail: list[str] = []
    """The releases that led to the live one, which is last. A rollback steps back along them."""

    @model_validator(mode="after")
    def _trail_is_of_releases(self) -> Self:
        if not set(self.trail) <= self.releases.keys():
            raise ValueError
        return self

    @property
    def live(self) -> str | None:
        return self.trail[-1] if self.trail else None

    def deployed(self, name: str, figures: Figures) -> "Record":
        entry = self.releases.get(name, Entry(released=datetime.now(UTC), figures=figures))
        trail = self.trail if name == self.live else [*self.trail, name]
        return Record(releases=self.releases | {name: entry}, trail=trail)

    def rolled_back(self, name: str) -> "Record":
        """Back along the trail to `name`; or on to it, if an earlier rollback left it behind."""
        places = [place for place, step in enumerate(self.trail) if step == name]
        trail = self.trail[: places[-1] + 1] if places else [*self.trail, name]
        return Record(releases=self.releases, trail=trail)

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            values = json.loads(file.read_bytes())
            refuse_newer(file, values["format_version"], FORMAT_VERSION)
            return cls.model_validate(values)
        except FileNotFoundError:
            return cls()
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{file} is damaged; restore it from a backup, or delete it and run `acclimate deploy`"
            ) from None

    def save(self, file: Path) -> None:
        write_whole(file, self.model_dump_json(indent=2, exclude_none=True) + "\n")


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold a lock in `folder` against other processes, and call `on_wait` if one of them has it."""
    lock = FileLock(folder / LOCK_FILE)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        held = lock.acquire()
    with held:
        yield

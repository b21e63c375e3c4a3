"""What labels.csv's cells have no room for: the classes behind each key, and what a typed row left out."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from adapt.data.finder import Finder
from adapt.data.labels import Label, classes_key
from adapt.utils.names import Lookup, fold, tidy
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import write_whole
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
NOTES = Path("labels.meta.json")
"""It belongs in git with labels.csv, and holds only what that file needs."""
ALL_NOTES = layout.STATE / NOTES.name
"""Every note so far, out of git's reach. A late or restored answer may need one that `NOTES` lacks."""
_AGAIN = ",again"


class _File(BaseModel):
    format_version: int = FORMAT_VERSION
    classes: dict[str, list[str]] = {}
    """By `classes_key`."""
    offered: dict[str, str] = {}
    """By row, for an `unknown` that names no classes."""
    fitted: dict[str, str] = {}
    """By row, for a row without a hash."""


class Notes:
    """Use them under the workspace's lock on the answers."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._saved = {path: _read(workspace / path) for path in (ALL_NOTES, NOTES)}
        every, shared = self._saved.values()
        self._classes = every.classes | shared.classes
        self._offered = every.offered | shared.offered
        self._fitted = every.fitted | shared.fitted
        self._newer: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = {}

    def key(self, classes: Sequence[str]) -> str:
        self._classes[key := classes_key(classes)] = sorted(classes)
        return key

    def complete(self, labels: Iterable[Label], classes: Sequence[str]) -> list[Label]:
        """`labels` with the fields that labels.csv does not give, where today's classes are `classes`."""
        if (newer := self._newer.get(today := tuple(classes))) is None:
            newer = self._newer[today] = {classes_key(classes): ()}
        completed = []
        for row, label in _keyed(labels):
            if not label.sha256:
                if row not in self._fitted and (fitted := self._as_fitted(label)):
                    self._fitted[row] = fitted.sha256
                label = replace(label, fitted_sha256=self._fitted.get(row, ""))
            if label.is_unknown and (key := label.offered or self._first_offered(row, label, classes)):
                if key not in newer:
                    # If the list is lost, any class may be newer. Asking again is better than a wrong label.
                    then = set(map(fold, self._classes.get(key, ())))
                    newer[key] = tuple(name for name in classes if fold(name) not in then)
                label = replace(label, offered=key, newer_classes=newer[key])
            completed.append(label)
        return completed

    def forget(self, labels: Iterable[Label]) -> None:
        for row, _ in _keyed(labels):
            self._offered.pop(row, None)
            self._fitted.pop(row, None)

    def save(self, labels: Sequence[Label] | None = None) -> None:
        """Pass labels.csv's answers to bring the file beside it up to date too."""
        files = {ALL_NOTES: _File(classes=self._classes, offered=self._offered, fitted=self._fitted)}
        if labels is not None:
            rows = {row for row, _ in _keyed(labels)}
            offered = {row: key for row, key in self._offered.items() if row in rows}
            keys = {*offered.values(), *(label.offered for label in labels if label.is_unknown)}
            files[NOTES] = _File(
                classes={key: names for key, names in self._classes.items() if key in keys},
                offered=offered,
                fitted={row: sha256 for row, sha256 in self._fitted.items() if row in rows},
            )
        for path, notes in files.items():
            if notes != self._saved[path]:
                write_whole((self._workspace / path).resolve(), notes.model_dump_json(indent=1) + "\n")
                self._saved[path] = notes

    def _first_offered(self, row: str, label: Label, classes: Sequence[str]) -> str:
        """The classes of the last run if it fitted this answer, and else those that are known now."""
        if row not in self._offered:
            if not row.endswith(_AGAIN) and (fitted := self._as_fitted(label)):
                classes = [name for name in self._last_run[0] if name not in fitted.newer_classes]
            elif (self._workspace / layout.CLASSES).is_file():
                classes = self._workspace.classes()
            if classes:
                self._offered[row] = self.key(classes)
        return self._offered.get(row, "")

    def _as_fitted(self, label: Label) -> Label | None:
        _, answers, finder = self._last_run
        if (row := finder.find(label.id, label.sha256)) is None or answers[row].round != label.round:
            return None
        return None if Lookup([answers[row].label]).find(label.label) is None else answers[row]

    @cached_property
    def _last_run(self) -> tuple[list[str], list[Label], Finder]:
        with suppress(InputError):  # Nothing has been fitted yet.
            record = self._workspace.run_record()
            return record.classes, record.answers, Finder.among(record.answers)
        return [], [], Finder.among([])


def _keyed(labels: Iterable[Label]) -> Iterator[tuple[str, Label]]:
    """Each label, with a name for its row that does not depend on where in labels.csv it stands."""
    repeats: Counter[str] = Counter()
    for label in labels:
        picture = f"{tidy(label.id)},{fold(label.label)}"
        again = f",{repeats[picture]}{_AGAIN}" if repeats[picture] else ""
        yield f"{picture},{label.round},{label.sha256[:16]}{again}", label
        repeats[picture] += 1


def _read(path: Path) -> _File:
    if not path.is_file():
        return _File()
    try:
        contents = dict(json.loads(path.read_bytes()))
        refuse_newer(path, contents.get("format_version"), FORMAT_VERSION)
        return _File.model_validate(contents)
    except (ValueError, TypeError):
        raise InputError(
            f"{path} is damaged. Restore it, or delete it; `unknown` answers may then be asked again."
        ) from None

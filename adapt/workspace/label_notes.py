"""What labels.csv's cells have no room for: the classes behind each key, and what a typed row left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from adapt.data.finder import Finder
from adapt.data.labels import Label, classes_key
from adapt.utils.json_file import read_json
from adapt.utils.names import fold, tidy
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.utils.files import write_whole

NOTES = Path("labels.meta.json")
"""It belongs in git with labels.csv, and holds only what that file needs."""
ALL_NOTES = layout.STATE / NOTES.name
"""Every note so far, out of git's reach. A late or restored answer may need one that `NOTES` lacks."""


class _File(BaseModel):
    format_version: int = 1
    classes: dict[str, list[str]] = {}
    """By `classes_key`."""
    offered: dict[str, str] = {}
    """By row, for an `unknown` that names no classes."""
    fitted: dict[str, str] = {}
    """By row, for a row without a hash."""


class Notes:
    """`classes` are today's. Save the notes only under the workspace's lock on the answers."""

    def __init__(self, workspace: Workspace, classes: Sequence[str]) -> None:
        self._workspace, self._renamed = workspace, workspace.renaming()
        self._today = self._renamed.classes(classes)
        self._saved = {path: _read(workspace / path) for path in (ALL_NOTES, NOTES)}
        every, shared = self._saved.values()
        self._classes = every.classes | shared.classes
        self._offered = every.offered | shared.offered
        self._fitted = every.fitted | shared.fitted
        self._newer: dict[str, tuple[str, ...]] = {}
        self.key = self._key_of(classes)

    def with_newer_classes(self, label: Label) -> Label:
        if not (label.is_unknown and label.offered):
            return label
        if label.offered not in self._newer:
            # If the list is lost, any class may be newer. Asking again is better than a wrong label.
            then = {fold(self._renamed(name)) for name in self._classes.get(label.offered, ())}
            self._newer[label.offered] = tuple(name for name in self._today if fold(name) not in then)
        return replace(label, newer_classes=self._newer[label.offered])

    def complete(self, labels: Iterable[Label]) -> Iterator[Label]:
        """labels.csv's answers under today's names, with what their rows leave out.

        The last run supplies that the first time.
        """
        for row, label in _keyed(labels):
            if self._renamed:
                label = replace(label, label=self._renamed(label.label))
            if not label.sha256 and (sha256 := self._fitted.get(row) or self._fitted_on(label)):
                label = replace(label, fitted_sha256=self._fitted.setdefault(row, sha256))
            if label.is_unknown and not label.offered and (key := self._offered.get(row) or self._last_key):
                label = replace(label, offered=self._offered.setdefault(row, key))
            yield self.with_newer_classes(label)

    def forget(self, labels: Iterable[Label]) -> None:
        for row, _ in _keyed(labels):
            self._offered.pop(row, None)
            self._fitted.pop(row, None)

    def save(self, labels: Sequence[Label] | None = None) -> None:
        """Pass labels.csv's answers to bring the file beside it up to date too."""
        files = {ALL_NOTES: _File(classes=self._classes, offered=self._offered, fitted=self._fitted)}
        if labels is not None:
            rows = {row for row, _ in _keyed(labels)}
            keys = {label.offered for label in labels if label.is_unknown}
            files[NOTES] = _File(
                classes={key: names for key, names in self._classes.items() if key in keys},
                offered={row: key for row, key in self._offered.items() if row in rows},
                fitted={row: sha256 for row, sha256 in self._fitted.items() if row in rows},
            )
        for path, notes in files.items():
            if notes != self._saved[path]:
                write_whole((self._workspace / path).resolve(), notes.model_dump_json(indent=1) + "\n")

    def _key_of(self, classes: Sequence[str]) -> str:
        self._classes[key := classes_key(classes)] = sorted(classes)
        return key if classes else ""

    @cached_property
    def _last_key(self) -> str:
        if (self._workspace / layout.RUN).is_file():
            return self._key_of(self._workspace.run_record().classes)
        return self._key_of(last_classes(self._workspace)) or self.key

    def _fitted_on(self, label: Label) -> str:
        answers, finder = self._last_answers
        row = finder.find(label.id)
        return answers[row].sha256 if row is not None and label.agrees_with(answers[row]) else ""

    @cached_property
    def _last_answers(self) -> tuple[list[Label], Finder]:
        answers = self._workspace.run_record().answers if (self._workspace / layout.RUN).is_file() else []
        return answers, Finder.among(answers)


def last_classes(workspace: Workspace) -> list[str]:
    return workspace.classes() if (workspace / layout.CLASSES).is_file() else []


def _keyed(labels: Iterable[Label]) -> Iterator[tuple[str, Label]]:
    """Each label, with a name for its row that does not depend on where in labels.csv it stands."""
    repeats: Counter[str] = Counter()
    for label in labels:
        row = f"{tidy(label.id)},{fold(label.label)},{label.round},{label.sha256[:16]}"
        repeats[row] += 1
        yield f"{row},{repeats[row]}", label


def _read(path: Path) -> _File:
    return read_json(path, _File, "`unknown` answers may then be asked again")

"""A workspace's answers. Every command and `Learner` reads and changes labels.csv through this store."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from threading import Lock
from typing import Literal, NamedTuple

from filelock import FileLock

from adapt.data.finder import Finder
from adapt.data.labels import LABEL_COLUMNS, Label, parse_label, possible_answers
from adapt.data.tables import Row
from adapt.utils.names import Lookup, first_few, listed, tidy
from adapt.workspace import layout
from adapt.workspace.journal import JOURNAL, NO_CHANGE, Action, Event, History, Journal, Stamp
from adapt.workspace.label_notes import Notes, last_classes
from adapt.workspace.label_sheet import Edit, Sheet
from adapt.workspace.root import Workspace
from serve.errors import LabelError

LOCK = layout.STATE / "labels.lock"

OnConflict = Literal["refuse", "overwrite", "keep"]


class Revised(NamedTuple):
    result: Literal["taken", "same", "conflict"]
    """`same`: someone else has given this answer already, or this one was sent twice."""
    old: Label
    """With an empty label if there was none."""


class _Change(NamedTuple):
    action: Action
    label: Label
    rows: list[Row]
    """The picture's rows in labels.csv."""
    stamp: Stamp | None

    @property
    def cells(self) -> dict[str, str]:
        # A correction costs no budget, and an audit's answer stays one.
        columns = ("id", "label", "sha256") if self.action == "corrected" else LABEL_COLUMNS
        offered = self.label.offered if self.label.is_unknown else ""
        return {column: str(getattr(self.label, column)) for column in columns} | {"offered": offered}

    def edit(self) -> Edit:
        return self.rows, None if self.action == "removed" else self.cells

    def event(self) -> Event:
        old = self.rows[-1].cells if self.rows else {}
        former_id = None if old.get("sha256") else old.get("id")
        return Event(
            action=self.action, cells=_filled(old | self.cells), stamp=self.stamp, former_id=former_id
        )


class AnswerStore:
    """Safe to use from several threads and processes. labels.csv is parsed again only when it has changed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._path = workspace / layout.LABELS
        self._threads = Lock()
        self._journal = Journal(workspace / JOURNAL)
        self._text: bytes | None = None

    def read(self, classes: Sequence[str] | None = None) -> list[Label]:
        """The answers in labels.csv's order. `classes` are today's: by default, those of the last run."""
        with self._opened() as can_write:
            notes = Notes(self.workspace, last_classes(self.workspace) if classes is None else classes)
            labels = list(notes.complete(self._sheet.labels.values()))
            if can_write:
                notes.save(labels)
        # A program that answers by appending rows leaves the outdated `unknown` above the new answer.
        last = {name: label for label in labels for name in _names(label)}
        return [
            one for one in labels if not one.newer_classes or all(last[name] is one for name in _names(one))
        ]

    def add(
        self,
        labels: Sequence[Label],
        finder: Finder,
        classes: Sequence[str],
        on_conflict: OnConflict = "refuse",
        stamps: Mapping[str, Stamp] | None = None,
    ) -> Counter[Action]:
        """Add or correct answers, all or none. Each needs its example's hash; an empty label removes it.

        `on_conflict` decides where labels.csv has another answer. There is no conflict if that answer is an
        `unknown` from before a class was added, or came from the page that `stamps` names for the hash.
        """
        with self._opened():
            notes, changes = Notes(self.workspace, classes), []
            stored = list(notes.complete(self._sheet.labels.values()))
            rows, answers = self._by_picture(stored, finder, classes)
            for sha256, label in {label.sha256: label for label in labels}.items():
                old, stamp = answers.get(sha256), (stamps or {}).get(sha256)
                # An `unknown` that names no classes may be the old one, imported once more.
                offered = label.offered or (old.offered if old and old.is_unknown else notes.key)
                new = notes.with_newer_classes(replace(label, offered=offered))
                action = self._action(new, old, stamp, overwrite=on_conflict == "overwrite")
                changes.append(_Change(action, new, _answered(rows[sha256]), stamp))
            if on_conflict == "refuse":
                self._refuse_conflicts(changes)
            self._save(changes, notes, stored)
            return Counter(change.action for change in changes)

    def revise(
        self, revisions: Sequence[tuple[Label, str]], finder: Finder, classes: Sequence[str]
    ) -> list[Revised]:
        """Give each picture its new answer if it still has the label that the person saw, which may be empty.

        No picture may come twice.
        """
        with self._opened():
            notes, changes, today = Notes(self.workspace, classes), [], self.workspace.renaming()
            stored, results = list(notes.complete(self._sheet.labels.values())), []
            rows, answers = self._by_picture(stored, finder, classes)
            for new, seen in revisions:
                old = answers.get(new.sha256) or Label("", "")
                new = replace(new, label=today(new.label), offered=new.offered or notes.key)
                if old.label == today(seen) and (old.label or new.label):
                    action: Action = "removed" if not new.label else "corrected" if old.label else "new"
                    changes.append(_Change(action, new, _answered(rows[new.sha256]), None))
                    results.append(Revised("taken", old))
                else:
                    results.append(Revised("same" if old.label == new.label else "conflict", old))
            self._save(changes, notes, stored)
            return results

    def follow_renames(self) -> int:
        """Write today's class names into labels.csv, and say how many answers that changed."""
        with self._opened():
            notes = Notes(self.workspace, last_classes(self.workspace))
            stored = list(notes.complete(self._sheet.labels.values()))
            rows = (row for row in self._sheet.rows if row.number in self._sheet.labels)
            changes = [
                # The notes on a typed row go by its label, so the row takes the hash that they hold.
                _Change("corrected", replace(label, sha256=label.sha256 or label.fitted_sha256), [row], None)
                for row, label in zip(rows, stored, strict=True)
                if label.label != row["label"]
            ]
            self._save(changes, notes, stored)
            return len(changes)

    def imported(self, declined: bool) -> dict[tuple[str, str], datetime]:
        """By hash and labeling page, the time of the last answer that was imported and has not vanished."""
        with self._opened():
            lost = self._lost()
            return {
                key: event.stamp.time
                for key, events in self._journal.from_pages.items()
                for event in events
                if event.stamp and self._journal.history(event.row) not in lost
                if declined or event.action != "kept"
            }

    def vanished(self) -> list[Label]:
        """The answers in the journal that labels.csv has lost, or whose correction it has lost."""
        with self._opened():
            return list(map(_label, self._lost()))

    def restore(self, ids: Sequence[str] = ()) -> list[Label]:
        """Put vanished answers back into labels.csv: all of them, or those with these ids."""
        blank = dict.fromkeys((*LABEL_COLUMNS, "offered"), "")
        with self._opened():
            lost = self._lost(ids)
            self._sheet.save(
                [(rows, None if one.is_removed else blank | one.last.cells) for one, rows in lost.items()]
            )
        self.read()  # The notes beside labels.csv may have vanished too.
        return list(map(_label, lost))

    def forget(self, ids: Sequence[str] = ()) -> list[Label]:
        """Accept that vanished answers were deleted or changed back on purpose."""
        with self._opened():
            lost, notes = self._lost(ids), Notes(self.workspace, [])
            notes.forget(labels := list(map(_label, lost)))
            notes.save(list(notes.complete(self._sheet.labels.values())))
            self._journal.append(
                Event(action="edited", cells=_filled(rows[0].cells))
                if rows
                else Event(action="removed", cells=history.last.cells)
                for history, rows in lost.items()
            )
            return labels

    @contextmanager
    def _opened(self) -> Iterator[bool]:
        """Take the lock, and journal any edits to labels.csv. Yields whether the workspace can be written."""
        state = self.workspace / layout.STATE
        can_write = os.access(state if state.exists() else self.workspace.root, os.W_OK)
        with self._threads, FileLock(self.workspace / LOCK) if can_write else nullcontext():
            self._journal.catch_up()
            text = self._path.read_bytes() if self._path.exists() else b"no file"
            if text != self._text:
                self._sheet = Sheet(self._path)
                if can_write:
                    self._journal.append(self._edits_by_hand())
                self._text = text
            yield can_write

    def _save(self, changes: Sequence[_Change], notes: Notes, stored: Sequence[Label]) -> None:
        notes.save([*stored, *(change.label for change in changes)])
        # labels.csv comes first: after a crash in between, the journal takes its changes for edits.
        self._sheet.save([one.edit() for one in changes if one.action not in NO_CHANGE])
        self._journal.append(one.event() for one in changes if one.stamp or one.action not in NO_CHANGE)

    def _edits_by_hand(self) -> Iterator[Event]:
        # Where a picture has several rows, the last one counts.
        rows = (row for row in self._sheet.rows if row.number in self._sheet.labels)
        for row in {self._journal.history(row) or row["sha256"] or row["id"]: row for row in rows}.values():
            history, cells = self._journal.history(row), _filled(row.cells)
            is_known = history and not history.is_removed and cells == history.last.cells
            if not (is_known or (history and history.is_undone_by(cells))):
                yield Event(action="edited", cells=cells)

    def _lost(self, ids: Sequence[str] = ()) -> dict[History, list[Row]]:
        """Each vanished answer, with the rows that hold an older answer in its place."""
        present: dict[History | None, list[Row]] = defaultdict(list)
        for row in self._sheet.rows:
            if row["label"]:
                present[self._journal.history(row)].append(row)
        lost = [
            history
            for history in self._journal.histories
            if (present[history] or not history.is_removed)
            and all(history.is_undone_by(row.cells) for row in present[history])
        ]
        finder = Finder.among(list(map(_label, lost)))
        if strangers := [name for name in ids if not finder.with_id(name)]:
            raise LabelError(f"no answer has vanished for {first_few(strangers)}; see `acclimate status`")
        chosen = [lost[at] for name in ids for at in finder.with_id(name)]
        return {history: present[history] for history in chosen or lost}

    def _by_picture(
        self, stored: Sequence[Label], finder: Finder, classes: Sequence[str]
    ) -> tuple[dict[str, list[Row]], dict[str, Label]]:
        """By hash: a picture's rows, answered or not, and its last answer."""
        labels = dict(zip(self._sheet.labels, stored, strict=True))
        rows, answers, spellings = defaultdict(list), {}, Lookup(possible_answers(classes))
        for row in self._sheet.rows:
            label = labels.get(row.number) or Label(row["id"], "", sha256=row["sha256"].lower())
            at = finder.row_of(label) if label.id else None
            sha256 = label.sha256 if at is None else finder.domain.digests[at]
            rows[sha256].append(row)
            if label.label:
                answers[sha256] = replace(label, label=spellings.spelling(label.label) or label.label)
        return rows, answers

    def _action(self, new: Label, old: Label | None, stamp: Stamp | None, overwrite: bool) -> Action:
        if old is None:
            return "new" if new.label else "same"
        if new.supersedes(old) or self._is_second_answer(new, old):
            return "renewed"
        if new.label == old.label or old.supersedes(new):
            return "same"
        from_page = self._journal.from_pages.get((new.sha256, stamp.page), ()) if stamp else ()
        if overwrite or any(event.row["label"] == old.label for event in from_page):
            return "corrected" if new.label else "removed"
        return "kept"

    def _is_second_answer(self, new: Label, old: Label) -> bool:
        """Any class replaces an outdated `unknown`, except one that the `unknown` itself had corrected."""
        if not (old.newer_classes and new.label) or new.is_unknown:
            return False
        history = self._journal.history(Row(0, {"id": old.id, "sha256": old.sha256}))
        return not (history and history.is_undone_by({"label": new.label}))

    def _refuse_conflicts(self, changes: Sequence[_Change]) -> None:
        conflicts = [
            f"row {rows[-1].number}: {new.id!r} is {rows[-1]['label']!r} there, "
            f"and the new answer is {new.label!r}"
            for action, new, rows, _ in changes
            if action == "kept" and new.label  # A page that clears its answer has no say over another's.
        ]
        if conflicts:
            raise LabelError(
                f"nothing was imported, since {self._path} has other answers:\n{listed(conflicts)}\n"
                "Add --overwrite to replace them, or --keep to leave them and import the rest."
            )


def vanished_message(labels: Sequence[Label]) -> str:
    count = "1 answer has" if len(labels) == 1 else f"{len(labels)} answers have"
    return (
        f"{count} vanished from {layout.LABELS} or changed back: {first_few([one.id for one in labels])}. "
        "Run `acclimate labels restore` to undo that, or `acclimate labels forget` if you meant it."
    )


def _answered(rows: list[Row]) -> list[Row]:
    """Those of a picture's rows that a new answer goes into."""
    return [row for row in rows if row["label"]] or rows[:1]


def _names(label: Label) -> list[str]:
    return [name for name in (tidy(label.id), label.sha256 or label.fitted_sha256) if name]


def _label(history: History) -> Label:
    return parse_label(history.last.row, str(JOURNAL))


def _filled(cells: Mapping[str, str]) -> dict[str, str]:
    return {column: text for column, text in cells.items() if column and text}

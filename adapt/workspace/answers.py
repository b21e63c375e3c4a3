"""A workspace's answers. Every command and `Learner` reads and changes labels.csv through this store."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from threading import Lock
from typing import Literal

from filelock import FileLock

from adapt.data.finder import Finder
from adapt.data.labels import LABEL_COLUMNS, Label, parse_label
from adapt.data.tables import Row
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, first_few, listed, tidy
from adapt.workspace import layout
from adapt.workspace.journal import JOURNAL, Event, History, Journal, Stamp
from adapt.workspace.label_notes import Notes
from adapt.workspace.label_sheet import Edit, Sheet
from adapt.workspace.root import Workspace
from serve.errors import LabelError

LOCK = layout.STATE / "labels.lock"

OnConflict = Literal["refuse", "overwrite", "keep"]


@dataclass
class Outcome:
    new: int = 0
    corrected: int = 0
    removed: int = 0
    kept: int = 0
    same: int = 0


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
        if classes is None:
            classes = self.workspace.classes() if (self.workspace / layout.CLASSES).is_file() else []
        with self._opened() as can_write:
            notes = Notes(self.workspace)
            labels = notes.complete((label for _, label in self._sheet.answers), classes)
            if can_write:
                notes.save(labels)
        # A program that answers by appending rows leaves the outdated `unknown` above the new answer.
        last = {key: at for at, label in enumerate(labels) for key in (tidy(label.id), label.sha256) if key}
        return [
            label
            for at, label in enumerate(labels)
            if not label.newer_classes or at == max(last[tidy(label.id)], last.get(label.sha256, 0))
        ]

    def add(
        self,
        labels: Sequence[Label],
        finder: Finder,
        classes: Sequence[str],
        on_conflict: OnConflict = "refuse",
        stamps: Mapping[str, Stamp] | None = None,
    ) -> Outcome:
        """Add or correct answers, all or none. Each needs its example's hash; an empty label removes it.

        `on_conflict` decides where labels.csv has another answer. There is no conflict if that answer is an
        `unknown` from before a class was added, or came from the page that `stamps` names for the hash.
        """
        with self._opened():
            notes, outcome = Notes(self.workspace), Outcome()
            today, spelled = notes.key(classes), _speller(classes)
            stored = notes.complete((label for _, label in self._sheet.answers), classes)
            rows_of = self._rows_by_picture(stored, finder)
            given = {label.sha256: label for label in labels}
            new = notes.complete(
                (replace(one, offered=one.offered or today) for one in given.values()), classes
            )
            edits: list[Edit] = []
            events, conflicts = [], []
            for label in new:
                stamp, rows = (stamps or {}).get(label.sha256), rows_of[label.sha256]
                answered = [(row, replace(one, label=spelled(one))) for row, one in rows if one.label]
                row, old = answered[-1] if answered else (None, None)
                # An `unknown` that names no classes may be the old one, imported once more.
                is_dated = bool(given[label.sha256].offered) or not label.is_unknown
                is_update = old is not None and is_dated and self._answers_again(label, old)
                cells = _cells(label)
                if old is None and label.label:
                    outcome.new += 1
                    targets: list[Row | None] = [rows[0][0] if rows else None]
                elif old is None or (not is_update and (label.label == old.label or supersedes(old, label))):
                    outcome.same += 1
                    events += [Event(action="confirmed", row=_filled(cells), stamp=stamp)] if stamp else []
                    continue
                elif is_update or on_conflict == "overwrite" or self._is_from(stamp, old):
                    outcome.corrected += bool(label.label)
                    outcome.removed += not label.label
                    targets = [one for one, _ in answered]
                    if not is_update:  # A correction costs no budget, and an audit's answer stays one.
                        del cells["round"], cells["kind"]
                else:
                    outcome.kept += 1
                    if row and label.label:  # A page that clears its answer has no say over another's.
                        conflicts.append(
                            f"row {row.number}: {label.id!r} is {row['label']!r} there, "
                            f"and the new answer is {label.label!r}"
                        )
                    events += [Event(action="declined", row=_filled(cells), stamp=stamp)] if stamp else []
                    continue
                edits += [(target, cells if label.label else None) for target in targets]
                whole = _filled((targets[-1].cells if targets[-1] else {}) | cells)
                events.append(Event(action="added" if label.label else "removed", row=whole, stamp=stamp))
            if conflicts and on_conflict == "refuse":
                raise LabelError(
                    f"nothing was imported, since {self._path} has other answers:\n{listed(conflicts)}\n"
                    "Add --overwrite to replace them, or --keep to leave them and import the rest."
                )
            notes.save([*stored, *new])
            self._commit(edits, events)
            return outcome

    def imported(self, declined: bool) -> dict[tuple[str, str], datetime]:
        """By hash and labeling page, the time of the last answer that was imported and has not vanished."""
        with self._opened():
            lost = {history for _, history, _ in self._missing()}
            return {
                (event.row.get("sha256", ""), event.stamp.page): event.stamp.time
                for history in self._journal.histories
                for event in history.events
                if event.stamp and history not in lost and (declined or event.action != "declined")
            }

    def vanished(self) -> list[Label]:
        """The answers in the journal that labels.csv has lost, or whose correction it has lost."""
        with self._opened():
            return [label for label, _, _ in self._missing()]

    def restore(self, ids: Sequence[str] = ()) -> list[Label]:
        """Put vanished answers back into labels.csv: all of them, or those with these ids."""
        with self._opened():
            missing = self._missing(ids)
            blank = dict.fromkeys((*LABEL_COLUMNS, "offered"), "")
            edits: list[Edit] = [
                (row, blank | lost.row if lost.row else None)
                for _, lost, rows in missing
                for row in rows or [None]
            ]
            self._commit(edits, [])
        self.read()  # The notes beside labels.csv may have vanished too.
        return [label for label, _, _ in missing]

    def forget(self, ids: Sequence[str] = ()) -> list[Label]:
        """Accept that vanished answers were deleted or changed back on purpose."""
        with self._opened():
            missing, notes = self._missing(ids), Notes(self.workspace)
            labels = [label for label, _, _ in missing]
            notes.forget(labels)
            notes.save([label for _, label in self._sheet.answers])
            self._journal.append(
                Event(action="edited", row=_filled(rows[0].cells))
                if rows
                else Event(action="removed", row=lost.row)
                for _, lost, rows in missing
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

    def _edits_by_hand(self) -> list[Event]:
        """Where a picture has several rows, the last one counts."""
        seen: set[History | str] = set()
        edits = []
        for row, label in reversed(self._sheet.answers):
            history, cells = self._journal.history(label.id, label.sha256), _filled(row.cells)
            if (picture := history or label.sha256 or label.id) in seen:
                continue
            seen.add(picture)
            if history is None or not (cells == history.row or history.is_undone_by(cells)):
                edits.append(Event(action="edited", row=cells))
        return edits[::-1]

    def _missing(self, ids: Sequence[str] = ()) -> list[tuple[Label, History, list[Row]]]:
        """Each vanished answer, with the rows that hold an older answer in its place."""
        present: dict[History | None, list[Row]] = defaultdict(list)
        for row in self._sheet.rows:
            if row["label"]:
                present[self._journal.history(row["id"], row["sha256"].lower())].append(row)
        missing = [
            (
                parse_label(Row(0, history.row or history.events[-1].row), str(JOURNAL)),
                history,
                present[history],
            )
            for history in self._journal.histories
            if (history.row or present[history])
            and all(history.is_undone_by(row.cells) for row in present[history])
        ]
        finder = Finder.among([label for label, _, _ in missing])
        if strangers := [name for name in ids if not finder.with_id(name)]:
            raise LabelError(f"no answer has vanished for {first_few(strangers)}; see `acclimate status`")
        chosen = {at for name in ids for at in finder.with_id(name)}
        return [one for at, one in enumerate(missing) if at in chosen or not ids]

    def _rows_by_picture(self, stored: Sequence[Label], finder: Finder) -> dict[str, list[tuple[Row, Label]]]:
        """By hash: each row with its answer, whose label is empty if the row is not answered yet."""
        answers = {row.number: label for (row, _), label in zip(self._sheet.answers, stored, strict=True)}
        rows = defaultdict(list)
        for row in self._sheet.rows:
            label = answers.get(row.number) or Label(row["id"], row["label"], sha256=row["sha256"].lower())
            if label.sha256:
                rows[label.sha256].append((row, label))
            elif label.id and (at := finder.row_of(label)) is not None:
                rows[finder.domain.digests[at]].append((row, label))
        return rows

    def _answers_again(self, new: Label, old: Label) -> bool:
        """Any answer replaces an outdated `unknown`, except one that the `unknown` itself had corrected."""
        if new.is_unknown or not (new.label and old.newer_classes):
            return bool(new.label) and supersedes(new, old)
        history = self._journal.history(old.id, old.sha256)
        return supersedes(new, old) or not (history and history.is_undone_by({"label": new.label}))

    def _is_from(self, stamp: Stamp | None, stored: Label) -> bool:
        history = self._journal.history(stored.id, stored.sha256)
        return bool(stamp and history and history.is_from(stamp.page, stored.label))

    def _commit(self, edits: Sequence[Edit], events: Sequence[Event]) -> None:
        """labels.csv comes first: after a crash in between, the journal takes its changes for edits."""
        if edits:
            self._sheet.save(edits)
        self._journal.append(events)


def supersedes(new: Label, old: Label) -> bool:
    """Whether `old` is an `unknown` from before a class was added, and `new` answers it again."""
    if new.is_unknown:
        return set(new.newer_classes) < set(old.newer_classes)
    return bool(old.newer_classes) and (new.round > old.round or new.label in old.newer_classes)


def vanished_message(labels: Sequence[Label]) -> str:
    count = "1 answer has" if len(labels) == 1 else f"{len(labels)} answers have"
    return (
        f"{count} vanished from {layout.LABELS} or changed back: {first_few([one.id for one in labels])}. "
        "Run `acclimate labels restore` to undo that, or `acclimate labels forget` if you meant it."
    )


def _speller(classes: Sequence[str]) -> Callable[[Label], str]:
    """labels.csv may spell a class as a person typed it."""
    lookup = Lookup(names := [*classes, UNKNOWN_NAME, SKIP_NAME])
    return lambda one: one.label if (at := lookup.find(one.label)) is None else names[at]


def _cells(label: Label) -> dict[str, str]:
    cells = {column: str(getattr(label, column)) for column in LABEL_COLUMNS}
    return cells | {"offered": label.offered if label.is_unknown else ""}


def _filled(cells: Mapping[str, str]) -> dict[str, str]:
    return {column: text for column, text in cells.items() if column and text}

"""Answers as a file or a tool gives them, and what they mean in this workspace."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from adapt.data.finder import Finder
from adapt.data.labels import Kind, Label, parse_label
from adapt.data.tables import Row
from adapt.labeling.pictures import digest_in_name
from adapt.labeling.pool import Example, Pool
from adapt.utils.console import warn
from adapt.utils.names import LINES_SHOWN, UNKNOWN_NAME, did_you_mean, first_few, listed
from adapt.workspace.answers import supersedes
from adapt.workspace.batch_log import Question
from adapt.workspace.journal import Stamp
from adapt.workspace.label_notes import Notes
from serve.errors import InputError, LabelError


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    """Empty for an answer that was cleared on the labeling page."""
    place: str
    """Where it stands, for messages."""
    round: int | None = None
    kind: Kind | None = None
    sha256: str = ""
    offered: str = ""
    stamp: Stamp | None = None
    from_tool: bool = False
    """Whether a tool may have changed the name."""
    is_generated: bool = False
    """Whether a program wrote the name and the hash together, so that they belong to one picture."""

    @classmethod
    def of(cls, cells: Mapping[str, str], place: str) -> "Entry":
        """From cells named as labels.csv's columns. An empty round or kind is left open."""
        row = Row(0, dict(cells))
        label = parse_label(row, place)
        number, kind = label.round if row["round"] else None, label.kind if row["kind"] else None
        stamp = _stamp(row, place)
        is_generated = bool(stamp) or "rank" in cells  # The table of `acclimate score` has ranks.
        return cls(
            label.id,
            label.label,
            place,
            number,
            kind,
            label.sha256,
            label.offered,
            stamp,
            is_generated=is_generated,
        )


def is_from_page(row: Row) -> bool:
    return bool(row["page"] and row["time"] and row["sha256"])


def _stamp(row: Row, place: str) -> Stamp | None:
    if not is_from_page(row):
        return None
    try:
        time = datetime.fromisoformat(row["time"].upper())
    except ValueError:
        raise InputError(
            f"{place}: the time {row['time']!r} is not as the labeling page wrote it; "
            "save the answers again, or delete that column"
        ) from None
    return Stamp(row["page"].lower(), time if time.tzinfo else time.replace(tzinfo=UTC))


def resolve(
    entries: Sequence[Entry], pool: Pool, asked: Sequence[Question], has_others: bool
) -> tuple[list[Label], dict[str, Stamp]]:
    """One row of labels.csv for each picture, and the stamps of those that a labeling page saved.

    `has_others` says that the files held more entries, which had been imported before.
    """
    reader = _Reader(pool, asked)
    notes = Notes(pool.workspace)
    by_picture: dict[str, list[tuple[Entry, Label]]] = defaultdict(list)
    for entry in entries:
        if label := reader.label(entry):
            [label] = notes.complete([label], pool.classes) if label.is_unknown and label.offered else [label]
            by_picture[label.sha256].append((entry, label))
    labels, stamps = [], {}
    for sha256, said in by_picture.items():
        (first, label), *others = _standing(said)
        for entry, other in others:
            if other.label != label.label:
                copy = "" if label.id == other.id else f" for its exact copy {other.id!r}"
                reader.faults.append(
                    f"{label.id!r} has two answers: {label.label!r} in {first.place}, and "
                    f"{other.label!r}{copy} in {entry.place}. Keep one."
                )
        labels.append(label)
        if first.stamp:
            stamps[sha256] = first.stamp
    reader.report(has_answers=has_others or bool(labels))
    return labels, stamps


def _standing(said: Sequence[tuple[Entry, Label]]) -> list[tuple[Entry, Label]]:
    """One picture's answers, less an `unknown` that was answered again and a page's cleared answer."""
    said = [one for one in said if one[1].label] or said
    distinct = {label for _, label in said}
    standing = [one for one in said if not any(supersedes(other, one[1]) for other in distinct)]
    return sorted(standing, key=lambda one: one[0].stamp is None)


class _Reader:
    """Turns entries into labels, and collects what is wrong with them."""

    def __init__(self, pool: Pool, asked: Sequence[Question]) -> None:
        self._pool, self._asked = pool, asked
        self._asked_finder = Finder.among([Label(one.id, "", sha256=one.sha256) for one in asked])
        self._questions: dict[str, list[Question]] = defaultdict(list)
        for question in asked:
            self._questions[question.sha256].append(question)
        self.faults: list[str] = []
        self._ambiguous: list[str] = []
        self._absent: list[str] = []
        self._typos: dict[str, list[Entry]] = defaultdict(list)

    def label(self, entry: Entry) -> Label | None:
        """What the entry says of its round, kind and classes comes first, and the log fills in the rest."""
        if (example := self._example(entry)) is None:
            return None
        if (spelling := entry.label and self._pool.spelling(entry.label)) is None:
            self._typos[entry.label].append(entry)
            return None
        questions = self._questions[example.sha256]
        question = next(reversed(_in_round(questions, entry) or questions), None)
        kind = entry.kind or (question.kind if question else "query" if entry.round else "given")
        number = question.round if question and kind != "given" else 0
        number = number if entry.round is None else entry.round
        offered = entry.offered or (question.offered if question and question.round == number else "")
        return Label(example.id, spelling, number, kind, example.sha256, offered)

    def report(self, has_answers: bool) -> None:
        """A fault stops the whole import. An entry that names no single example is only left out."""
        target = self._pool.target
        if faults := [*self.faults, *map(self._typo, self._typos.values())]:
            advice = (
                f"\nChoose from {first_few(self._pool.answers, shown=LINES_SHOWN)}. "
                f"Answer {UNKNOWN_NAME!r} for none of the classes. "
                "To add a new class, list it under `data.new_classes` in params.yaml."
            )
            raise LabelError(f"nothing was imported.\n{listed(faults)}{advice if self._typos else ''}")
        names = first_few([name[:200] for name in self._absent])
        if self._absent and not has_answers and not self._ambiguous:
            raise LabelError(
                f"none of the answers is about an example in {target.name}: {names}. "
                f"An id there looks like {target.ids[0]!r}, and a sha256 must be that of its content."
            )
        if self._absent:
            warn(f"left out answers about examples that are not in {target.name}, or have changed: {names}")
        if self._ambiguous:
            message = (
                f"refused answers whose names are ambiguous:\n{listed(self._ambiguous)}\n"
                "Import them from an id,label table that gives each whole id."
            )
            if not has_answers:
                raise LabelError(message)
            warn(message)

    def _example(self, entry: Entry) -> Example | None:
        pool = self._pool
        if sha256 := entry.sha256 or self._exported.get(digest_in_name(entry.name), ""):
            example = pool.find(entry.name, sha256)
            if example and entry.sha256:
                self._check_copied_row(entry, example)
        elif len(rows := pool.finder.candidates(entry.name, entry.from_tool)) > 1:
            self._ambiguous.append(f"{entry.place}: {pool.finder.ambiguity(entry.name, rows)}")
            return None
        else:
            example = self._as_asked(entry, pool.example(rows[0]) if rows else None)
        if example is None:
            self._absent.append(entry.name)
        return example

    def _as_asked(self, entry: Entry, now: Example | None) -> Example | None:
        """A bare name means the file as it is now, unless a question showed another under that name."""
        pool, asked = self._pool, self._asked_finder
        names = {now.id} if now else set()
        if entry.from_tool or not pool.finder.with_id(entry.name):
            # A file that is gone must not pass its answer to another with the same file name.
            namesakes = (self._asked[at] for at in asked.candidates(entry.name, entry.from_tool))
            names |= {one.id for one in namesakes if pool.find(one.id) is None}
        questions = [self._asked[at] for at in sorted(at for name in names for at in asked.with_id(name))]
        questions = [one for one in questions if one.id in names]
        questions = _in_round(questions, entry) or questions
        # An earlier question about this name has been settled, if it has its answer.
        meant = [one for one in questions[:-1] if one.sha256 not in self._answered] + questions[-1:]
        if now is None and meant:
            now = pool.find(meant[-1].id, meant[-1].sha256)  # It has moved since it was asked.
        if now and (other := next((one for one in reversed(meant) if one.sha256 != now.sha256), None)):
            moved = pool.find(other.id, other.sha256)
            whereabouts = f"now {moved.id!r}" if moved else "gone"
            self.faults.append(
                f"{entry.place}: {entry.name!r} has changed since round {other.round} asked about it. "
                f"It could mean the picture that was shown then, which is {whereabouts} "
                f"(sha256 {other.sha256}), or {now.id!r} as it is now (sha256 {now.sha256}). "
                "Give the right hash in a column named sha256."
            )
        return now

    def _check_copied_row(self, entry: Entry, example: Example) -> None:
        """A row that was copied in a spreadsheet and given another id keeps the first row's sha256."""
        named = self._pool.find(entry.name)
        if named is None or named.sha256 == example.sha256 or entry.is_generated:
            return
        if not any(self._asked[at].sha256 == entry.sha256 for at in self._asked_finder.with_id(entry.name)):
            self.faults.append(
                f"{entry.place}: the id is {entry.name!r}, but the sha256 is that of {example.id!r}. "
                "Empty the sha256 if the id is right, or correct the id."
            )

    def _typo(self, entries: Sequence[Entry]) -> str:
        first = entries[0]
        more = f" and {len(entries) - 1} more" if len(entries) > 1 else ""
        hint = did_you_mean(first.label, self._pool.answers)
        return f"{first.place}{more}: {first.label!r} is not a class. {hint}".rstrip()

    @cached_property
    def _answered(self) -> set[str]:
        return {label.sha256 or label.fitted_sha256 for label in self._pool.store.read()}

    @cached_property
    def _exported(self) -> dict[str, str]:
        return {digest[:16]: digest for digest in (*self._questions, *self._pool.target.digests)}


def _in_round(questions: Iterable[Question], entry: Entry) -> list[Question]:
    return [question for question in questions if question.round == entry.round]

"""Answers as a file or a tool gives them, and what they mean in this workspace."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from adapt.data.labels import Kind, Label, parse_label
from adapt.data.tables import Row
from adapt.labeling.pictures import digest_in_name
from adapt.labeling.pool import Example, Pool
from adapt.utils.console import warn
from adapt.utils.names import UNKNOWN_NAME, Lookup, did_you_mean, first_few, tidy
from adapt.workspace.batch_log import Question
from serve.errors import InputError

FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    place: str
    """Where it stands, for messages."""
    round: int | None = None
    kind: Kind | None = None
    sha256: str = ""
    from_tool: bool = False
    """A tool may put folders of its own in front of the name."""

    @classmethod
    def of(cls, cells: Mapping[str, str], place: str) -> "Entry":
        """From cells named as labels.csv's columns. An empty round or kind is left open."""
        row = Row(0, dict(cells))
        label = parse_label(row, place)
        number, kind = label.round if row["round"] else None, label.kind if row["kind"] else None
        return cls(label.id, label.label, place, number, kind, label.sha256)


def resolve(entries: Sequence[Entry], pool: Pool, asked: Sequence[Question]) -> list[Label]:
    """One whole row of labels.csv for each picture. Any doubtful answer stops them all."""
    finder, questions = _Finder(pool, asked), {question.sha256: question for question in asked}
    labels: dict[str, tuple[Entry, Label]] = {}
    faults, absent = [], []
    typos: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if (example := finder.find(entry)) is None:
            absent.append(entry.name)
        elif (spelling := pool.spelling(entry.label)) is None:
            typos[entry.label].append(entry)
        elif finder.is_mismatched(entry, example):
            faults.append(
                f"{entry.place}: the id is {entry.name!r}, but the sha256 is that of {example.id!r}. "
                "Empty the sha256 if the id is right, or correct the id."
            )
        else:
            label = _label(entry, spelling, example, questions.get(example.sha256))
            first, kept = labels.setdefault(example.sha256, (entry, label))
            if kept.label != spelling:
                copy = "" if kept.id == example.id else f" for its exact copy {example.id!r}"
                faults.append(
                    f"{kept.id!r} has two answers: {kept.label!r} in {first.place}, and "
                    f"{spelling!r}{copy} in {entry.place}. Keep one."
                )
    faults += [_typo(rows, pool) for rows in typos.values()]
    if faults:
        advice = (
            f"\nChoose from {first_few(pool.answers, shown=FAULTS_SHOWN)}. "
            f"Answer {UNKNOWN_NAME!r} for none of the classes. "
            "To add a new class, list it under `data.new_classes` in params.yaml."
        )
        raise InputError(f"nothing was imported.\n{listed(faults)}{advice if typos else ''}")
    _report_absent(absent, len(entries), pool)
    return [label for _, label in labels.values()]


def listed(lines: Sequence[str]) -> str:
    more = [f"... and {len(lines) - FAULTS_SHOWN} more"] if len(lines) > FAULTS_SHOWN else []
    return "\n".join(f"  {line}" for line in (*lines[:FAULTS_SHOWN], *more))


def _label(entry: Entry, spelling: str, example: Example, question: Question | None) -> Label:
    """What the entry says of its round and kind comes first, and the log fills in the rest."""
    kind = entry.kind or (question.kind if question else "query" if entry.round else "given")
    number = question.round if question and kind != "given" else 0
    return Label(example.id, spelling, number if entry.round is None else entry.round, kind, example.sha256)


def _typo(entries: Sequence[Entry], pool: Pool) -> str:
    first = entries[0]
    more = f" and {len(entries) - 1} more" if len(entries) > 1 else ""
    hint = did_you_mean(first.label, pool.answers)
    return f"{first.place}{more}: {first.label!r} is not a class. {hint}".rstrip()


def _report_absent(absent: Sequence[str], total: int, pool: Pool) -> None:
    names = first_few([name[:200] for name in absent])
    if absent and len(absent) == total:
        raise InputError(
            f"none of the answers is about an example in {pool.target.path}: {names}. "
            f"An id there looks like {pool.target.ids[0]!r}, and a sha256 must be that of its content."
        )
    if absent:
        warn(f"left out answers about examples that are not in {pool.target.path}, or have changed: {names}")


class _Finder:
    def __init__(self, pool: Pool, asked: Sequence[Question]) -> None:
        self._pool = pool
        self._pairs = {(tidy(question.id), question.sha256) for question in asked}
        latest = {question.id: question.sha256 for question in asked}
        self._asked_ids, self._asked_digests = Lookup(list(latest)), list(latest.values())
        self._exported = {digest[:16]: digest for digest in pool.target.digests}

    def find(self, entry: Entry) -> Example | None:
        if entry.sha256:
            return self._pool.find(entry.name, entry.sha256)
        if digest := self._exported.get(digest_in_name(entry.name)):
            return self._pool.find(entry.name, digest)
        for name in _tails(entry.name) if entry.from_tool else [entry.name]:
            if example := self._pool.find(name):
                return example
            if (position := self._asked_ids.find(name)) is not None:  # It has moved since it was asked.
                return self._pool.find(name, self._asked_digests[position])
        return self._pool.by_file_name(entry.name)

    def is_mismatched(self, entry: Entry, example: Example) -> bool:
        """A row that was copied in a spreadsheet and given another id keeps the first row's sha256."""
        if not entry.sha256 or (tidy(entry.name), entry.sha256) in self._pairs:
            return False
        named = self._pool.find(entry.name)
        return named is not None and named.sha256 != example.sha256


def _tails(path: str) -> Iterable[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = re.split(r"[/\\]", path)
    return ("/".join(parts[start:]) for start in range(len(parts)) if parts[start])

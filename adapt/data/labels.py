"""People's answers: labels.csv, and tables like it."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Literal, cast, get_args

from adapt.data.finder import Finder
from adapt.data.tables import Row, read_table, write_table
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, first_few, fold, suggestion, tidy
from serve.errors import InputError, LabelError

Kind = Literal["query", "audit", "given", "bulk"]
"""`given` and `bulk` answers were never asked for. A `bulk` one was given to several pictures at once."""
ASKED = ("query", "audit")

LABEL_COLUMNS = ("id", "label", "round", "kind", "sha256")
REQUIRED_COLUMNS = ("id", "label")


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    label: str
    round: int = 0
    kind: Kind = "query"
    sha256: str = ""
    offered: str = field(default="", compare=False)
    """The `classes_key` of the classes that the answer was given against. It matters only for `unknown`."""
    newer_classes: tuple[str, ...] = ()
    """For `unknown`: today's classes that were not offered then. The answer says nothing about these."""
    fitted_sha256: str = field(default="", compare=False)
    """For an answer without a hash: the hash of the example that it was first fitted on."""

    @property
    def is_unknown(self) -> bool:
        return fold(self.label) == UNKNOWN_NAME

    def agrees_with(self, other: "Label") -> bool:
        """Whether the two give the same label, however a person has typed it."""
        return Lookup([other.label]).find(self.label) is not None

    def supersedes(self, old: "Label") -> bool:
        """Whether `old` is an `unknown` from before a class was added, and this answers it again."""
        if self.is_unknown:
            return set(self.newer_classes) < set(old.newer_classes)
        return bool(self.label and old.newer_classes) and (
            self.round > old.round or self.label in old.newer_classes
        )


def classes_key(classes: Iterable[str]) -> str:
    """A short name for a set of classes. Its first letter stops spreadsheets from reading it as a number."""
    return "c" + hashlib.sha256(json.dumps(sorted(classes)).encode()).hexdigest()[:10]


def read_labels(path: Path) -> list[Label]:
    """The answers in the file's order. A row with an empty label is not answered yet, and is left out."""
    return [parse_label(row, f"{path}, row {row.number}") for row in answered_rows(path)]


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    write_table(path, LABEL_COLUMNS, map(attrgetter(*LABEL_COLUMNS), labels))


def possible_answers(classes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*classes, UNKNOWN_NAME, SKIP_NAME]))


def match_labels(labels: Sequence[Label], finder: Finder, classes: Sequence[str]) -> dict[int, Label]:
    """From a row of the domain to its answer, with the id and the class spelled as they are there."""
    domain, answers = finder.domain, possible_answers(classes)
    spellings = Lookup(answers)
    matched: dict[int, Label] = {}
    by_content: dict[str, Label] = {}
    for row, label in locate_labels(labels, finder, "the labels"):
        if (spelling := spellings.spelling(label.label)) is None:
            raise LabelError(
                f"the label {label.label!r} of {label.id!r} is not a class. "
                f"{suggestion(label.label, answers)} "
                "To add a class, run `acclimate classes add NAME`."
            )
        answer = replace(label, label=spelling)
        first = by_content.setdefault(domain.digests[row], answer)
        if first.label != answer.label:
            raise LabelError(
                f"{first.id!r} is labelled {first.label!r} and {answer.id!r} is labelled {answer.label!r}, "
                "but they are the same example or exact copies; keep one answer"
            )
        matched.setdefault(row, replace(answer, id=domain.ids[row]))
    return matched


def answered_rows(path: Path, table: Iterable[Row] | None = None) -> list[Row]:
    """The rows that have a label, without repeats. Pass `table` if the file has been read already.

    A row that follows an `unknown` for the same example is kept beside it, since a class may have been added.
    """
    rows = []
    earlier: dict[str, list[Row]] = defaultdict(list)
    for row in read_table(path, REQUIRED_COLUMNS) if table is None else table:
        if not row["label"]:
            continue
        if not row["id"]:
            raise InputError(f"{path}, row {row.number}: the label {row['label']!r} has no id; add the id")
        # A file that was replaced keeps its id, and may rightly be answered again.
        first = next((other for other in earlier[tidy(row["id"])] if _same_content(row, other)), None)
        if first is None:
            if fold(row["label"]) != UNKNOWN_NAME:
                earlier[tidy(row["id"])].append(row)
            rows.append(row)
        elif fold(first["label"]) != fold(row["label"]):
            raise InputError(
                f"{path} has two answers for {row['id']!r}: {first['label']!r} in row {first.number} and "
                f"{row['label']!r} in row {row.number}; remove the wrong one"
            )
    return rows


def _same_content(row: Row, other: Row) -> bool:
    return len({row["sha256"].lower(), other["sha256"].lower()} - {""}) < 2


def parse_label(row: Row, place: str) -> Label:
    if (number := _whole_number(row["round"] or "0")) is None:
        raise InputError(f"{place}: the round {row['round']!r} must be a whole number from 0, or empty")
    kind = fold(row["kind"] or "query")
    if kind not in get_args(Kind):
        raise InputError(f"{place}: {row['kind']!r} is not a kind. {suggestion(kind, get_args(Kind))}")
    sha256 = row["sha256"].lower()
    if not re.fullmatch("([0-9a-f]{64})?", sha256):
        raise InputError(f"{place}: the sha256 {row['sha256']!r} is not 64 hex digits; restore or empty it")
    # Anything else in a column of this name is the user's own.
    offered = key if re.fullmatch("c[0-9a-f]{10}", key := fold(row["offered"])) else ""
    return Label(row["id"], row["label"], number, cast(Kind, kind), sha256, offered)


def _whole_number(text: str) -> int | None:
    """A data frame saves a column of whole numbers with gaps as 1.0, and a spreadsheet may save 1,00E+00."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() and 0 <= number < 1e9 else None


def locate_labels(labels: Sequence[Label], finder: Finder, origin: str) -> list[tuple[int, Label]]:
    """Each label with its row of the domain. Those that have none are reported and left out."""
    located, changed, absent = [], [], []
    for label in labels:
        if (row := finder.row_of(label)) is not None:
            located.append((row, label))
        elif not (rows := finder.with_id(label.id)):
            absent.append(label.id)
        elif label.sha256:
            changed.append(label.id)
        else:
            warn(f"ignored an id in {origin}: {finder.ambiguity(label.id, rows)}")
    if absent and len(absent) == len(labels):
        raise LabelError(
            f"no id in {origin}, such as {absent[0]!r}, is in {finder.domain.name}{finder.example_id}"
        )
    if absent:
        warn(f"ignored ids in {origin} that are not in {finder.domain.name}: {first_few(absent)}")
    if changed:
        reordered = " If you have reordered the source's columns, undo that." if finder.domain.columns else ""
        warn(
            f"ignored ids in {origin} whose content has changed since they were labelled: "
            f"{first_few(changed)}. Label them again or, to keep an answer, empty its sha256.{reordered}"
        )
    return located

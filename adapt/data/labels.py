"""People's answers: labels.csv, and tables like it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Literal, cast, get_args

from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.tables import Row, read_table, write_table
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, first_few, fold, suggestion, tidy
from serve.errors import InputError

Kind = Literal["query", "audit", "given"]

LABEL_COLUMNS = ("id", "label", "round", "kind", "sha256")
REQUIRED_COLUMNS = ("id", "label")


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    label: str
    round: int = 0
    kind: Kind = "query"
    sha256: str = ""


def read_labels(path: Path) -> list[Label]:
    """The answers in the file's order. A row with an empty label is not answered yet, and is left out."""
    return [parse_label(row, f"{path}, row {row.number}") for row in answered_rows(path)]


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    write_table(path, LABEL_COLUMNS, map(astuple, labels))


def match_labels(labels: Sequence[Label], domain: Domain, classes: Sequence[str]) -> dict[int, Label]:
    """From a row of `domain` to its answer, with the id and the class spelled as they are there."""
    answers = list(dict.fromkeys([*classes, UNKNOWN_NAME, SKIP_NAME]))
    spellings = Lookup(answers)
    matched: dict[int, Label] = {}
    by_content: dict[str, Label] = {}
    for row, label in locate_labels(labels, domain, "the labels"):
        position = spellings.find(label.label)
        if position is None:
            raise InputError(
                f"the label {label.label!r} of {label.id!r} is not a class. "
                f"{suggestion(label.label, answers)} "
                "To add a new class, list it under `data.new_classes` in params.yaml."
            )
        answer = replace(label, label=answers[position])
        first = by_content.setdefault(domain.digests[row], answer)
        if first.label != answer.label:
            raise InputError(
                f"{first.id!r} is labelled {first.label!r} and {answer.id!r} is labelled {answer.label!r}, "
                "but they are the same example or exact copies; keep one answer"
            )
        matched.setdefault(row, replace(answer, id=domain.ids[row]))
    return matched


def answered_rows(path: Path) -> list[Row]:
    rows = []
    earlier: dict[str, list[Row]] = defaultdict(list)
    for row in read_table(path, REQUIRED_COLUMNS):
        if not row["label"]:
            continue
        if not row["id"]:
            raise InputError(f"{path}, row {row.number}: the label {row['label']!r} has no id; add the id")
        # A file that was replaced keeps its id, and may rightly be answered again.
        first = next((other for other in earlier[tidy(row["id"])] if _same_content(row, other)), None)
        if first is None:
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
    return Label(row["id"], row["label"], number, cast(Kind, kind), sha256)


def _whole_number(text: str) -> int | None:
    """A data frame saves a column of whole numbers with gaps as 1.0, and a spreadsheet may save 1,00E+00."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() and 0 <= number < 1e9 else None


def locate_labels(labels: Sequence[Label], domain: Domain, origin: str) -> list[tuple[int, Label]]:
    """Each label with its row of `domain`. Those that have none are reported and left out."""
    finder, located = Finder(domain), []
    changed: list[str] = []
    absent: list[str] = []
    for label in labels:
        if (row := finder.find(label.id, label.sha256)) is not None:
            located.append((row, label))
        else:
            (absent if finder.by_id(label.id) is None else changed).append(label.id)
    if absent and len(absent) == len(labels):
        example = f"; an id there looks like {domain.ids[0]!r}" if len(domain) else ""
        raise InputError(f"no id in {origin}, such as {absent[0]!r}, is in {domain.path}{example}")
    if absent:
        warn(f"ignored ids in {origin} that are not in {domain.path}: {first_few(absent)}")
    if changed:
        warn(
            f"ignored ids in {origin} whose content has changed since they were labelled: "
            f"{first_few(changed)}. Label them again or, to keep an answer, empty its sha256."
        )
    return located

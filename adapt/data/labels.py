"""People's answers (labels.csv) and the truth that stands in for them in a simulated run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal, cast, get_args

from adapt.console import warn
from adapt.data.domains import Domain, read_domain
from adapt.data.feature_files import is_feature_file, read_feature_file
from adapt.data.folders import LIST_SUFFIXES, folder_label
from adapt.data.names import SKIP_NAME, UNKNOWN_NAME, Lookup, fold, letters, some, suggestion, tidy
from adapt.data.storage import is_remote
from adapt.data.tables import Row, find_separator, read_table, write_table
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
    for row, label in _locate(labels, domain, "the labels"):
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


def read_truth(path: Path, target: Domain, classes: Sequence[str]) -> dict[str, str]:
    """From target id to true label, out of an id,label table or anything that holds a labelled domain."""
    labels = [label for label in _truth_labels(path, target) if label.label]
    if not labels:
        raise InputError(
            f"{path} holds no labels; the truth is an id,label table, a feature file with labels, "
            "or a folder with one subfolder per class"
        )
    names = list(dict.fromkeys([*classes, UNKNOWN_NAME]))
    spellings = Lookup(names)
    truth: dict[str, str] = {}
    for row, label in _locate(labels, target, str(path)):
        position = spellings.find(label.label)
        name = label.label if position is None else names[position]
        if fold(first := truth.setdefault(target.ids[row], name)) != fold(name):
            raise InputError(f"{path} labels {target.ids[row]!r} both {first!r} and {name!r}; keep one")
    if left_out := [name for name in target.ids if name not in truth]:
        warn(f"{path} covers {len(truth)} of the target's {len(target)} examples, and not {some(left_out)}")
    _report_strangers(path, set(truth.values()), classes)
    return truth


def _report_strangers(path: Path, labels: set[str], classes: Sequence[str]) -> None:
    """A true label that the source lacks counts as unknown, so a misspelt one would lower scores unseen."""
    strangers = sorted(labels - {*classes, UNKNOWN_NAME})
    if strangers and classes and labels.isdisjoint(classes):
        warn(
            f"{path} names none of the source's classes ({some(classes)}), so all its labels count as "
            f"unknown ({some(strangers)}); spell them as the source does"
        )
        return
    spellings = {letters(name): name for name in classes}
    for label in strangers:
        if name := spellings.get(letters(label)):
            warn(
                f"{path}: {label!r} is not the source's {name!r}, and counts as unknown; respell it if it is"
            )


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


def _truth_labels(path: Path, target: Domain) -> list[Label]:
    is_folder, suffix = is_remote(path) or path.is_dir(), path.suffix.lower()
    if not is_folder and not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if is_folder and path.resolve() == target.path.resolve():
        return [Label(name, folder_label(name)) for name in target.ids]
    has_header = not is_folder and suffix not in (".npz", ".mat") and find_separator(path, REQUIRED_COLUMNS)
    if is_folder or (suffix in LIST_SUFFIXES and not has_header):
        images = read_domain(path, labelled=True)
        examples = zip(images.ids, images.labels or (), images.digests, strict=True)
        return [Label(name, label, sha256=digest) for name, label, digest in examples]
    if suffix in (".npz", ".mat") or (not has_header and _is_labelled_feature_table(path, target)):
        file = read_feature_file(path)
        return [Label(name, label) for name, label in zip(file.ids, file.labels or (), strict=False)]
    return [Label(row["id"], row["label"], sha256=row["sha256"].lower()) for row in answered_rows(path)]


def _is_labelled_feature_table(path: Path, target: Domain) -> bool:
    if target.kind != "features" or not is_feature_file(path):
        return False
    return path.resolve() == target.path.resolve() or find_separator(path, ["label"]) is not None


def _locate(labels: Sequence[Label], domain: Domain, origin: str) -> list[tuple[int, Label]]:
    """Each label with its row: by id while the content is unchanged, and else by content."""
    if not labels:
        return []
    ids = Lookup(domain.ids)
    rows_by_digest = {digest: row for row, digest in reversed(list(enumerate(domain.digests)))}
    roots = [f"{tidy(str(root))}/" for root in (domain.path, domain.path.resolve())]
    located = []
    changed: list[str] = []
    absent: list[str] = []
    for label in labels:
        # People also write a file's path with the folder in front.
        forms = chain([label.id], (tidy(label.id).removeprefix(root) for root in roots))
        row = next((row for row in map(ids.find, forms) if row is not None), None)
        if row is not None and label.sha256 in ("", domain.digests[row]):
            located.append((row, label))
        elif label.sha256 in rows_by_digest:
            located.append((rows_by_digest[label.sha256], label))
        else:
            (absent if row is None else changed).append(label.id)
    if absent and len(absent) == len(labels):
        example = f"; an id there looks like {domain.ids[0]!r}" if len(domain) else ""
        raise InputError(f"no id in {origin}, such as {absent[0]!r}, is in {domain.path}{example}")
    if absent:
        warn(f"ignored ids in {origin} that are not in {domain.path}: {some(absent)}")
    if changed:
        warn(
            f"ignored ids in {origin} whose content has changed since they were labelled: {some(changed)}. "
            "Label them again or, to keep an answer, empty its sha256."
        )
    return located

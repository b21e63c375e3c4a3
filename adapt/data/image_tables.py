"""Tables that give each image's file and class: CSV, or JSON lines as in a Hugging Face image folder."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from adapt.data.folders import IMAGE_SUFFIX, visible_entries
from adapt.data.splits import Use, taken_splits
from adapt.data.tables import COLUMN_ROLES, Row, find_header, read_table
from adapt.utils.console import warn
from adapt.utils.names import first_few, letters, suggestion, tidy
from serve.errors import InputError
from serve.utils.files import read_lines

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
FILE_NAMES = (
    *("filename", "filepath", "file", "path", "imagepath", "imagefile", "imagename", "image"),
    *("imgpath", "img", "imageid"),
)
LABEL_NAMES = ("label", "class", "category", "classname", "labelname", "labels")
SUFFIXES_LEFT_OUT = ("", ".jpg", ".jpeg", ".png", ".JPG", ".JPEG", ".PNG")
OWN_COLUMNS = ("id", "round", "kind", "sha256", "offered", "split")
SPLIT_NAMES = ("split", "subset", "set")
SPREADSHEET_GAP = "#N/A"
ROWS_TRIED = 20


class Headers(NamedTuple):
    """The user's names for the two columns. None takes a usual one."""

    file: str | None = None
    label: str | None = None


USUAL = Headers()


class Entry(NamedTuple):
    number: int
    name: str
    label: str


def is_image_table(path: Path, headers: Headers = USUAL) -> bool:
    """As against a table of features."""
    if path.suffix.lower() not in TABLE_SUFFIXES or not path.is_file():
        return False
    if path.suffix.lower() == ".jsonl":
        return True
    return _header(path, headers) is not None


def table_entries(path: Path, headers: Headers, labelled: bool, use: Use | None = None) -> list[Entry]:
    """A column named `split` is honoured as the folders train/, val/ and test/ are."""
    rows = _rows(path, headers)
    names = list(dict.fromkeys(name for row in rows[:ROWS_TRIED] for name in row.cells))
    file, label = file_column(names, headers), label_column(path, names, headers) if labelled else ""
    if not rows:
        raise InputError(f"{path} has no rows under its header")
    if file is None or label is None:
        what = "file" if file is None else "label"
        raise InputError(
            f"{path} has no column for the {what}, only {first_few(names, shown=8)}; "
            f"name it with --{what}-column, or data.{what}_column in params.yaml"
        )
    for wanted, found in zip(headers, (file, label), strict=True):
        if wanted and found and not _named(names, wanted):
            if use == "source":  # The truth and the test set may name theirs otherwise.
                raise InputError(f"{path} has no column {wanted!r}. {suggestion(wanted, names)}")
            warn(f"{path} has no column {wanted!r}, so {found!r} is read")
    split = next((name for name in SPLIT_NAMES if name in names), "")
    if labelled and split and (splits := sorted({row[split] for row in rows} - {""})):
        taken = taken_splits(path, splits, use)
        rows = [row for row in rows if row[split] in taken or (not row[split] and use != "test")]
    labels = ("" if not label or row[label] == SPREADSHEET_GAP else row[label] for row in rows)
    return [
        Entry(row.number, tidy(row[file]), text) for row, text in zip(rows, labels, strict=True) if row[file]
    ]


def label_column(path: Path, names: Sequence[str], headers: Headers) -> str | None:
    if headers.label and (named := _named(names, headers.label)):
        return named
    found = [name for name in names if letters(name) in LABEL_NAMES]
    if len(found) > 1:
        raise InputError(f"{path}: the label could be any of {first_few(found)}; choose with --label-column")
    return found[0] if found else None


def column_names_of(path: Path, headers: Headers) -> list[str]:
    return list(dict.fromkeys(name for row in _rows(path, headers)[:ROWS_TRIED] for name in row.cells))


def read_image_table(
    path: Path, headers: Headers = USUAL, labelled: bool = False, use: Use | None = None
) -> dict[str, str]:
    """From each image's path, relative to the table's folder, to its label, if it is `labelled`."""
    entries, labels, missing = table_entries(path, headers, labelled, use), dict[str, str](), []
    prefix = _image_folder(path, [entry.name for entry in entries[:: max(len(entries) // ROWS_TRIED, 1)]])
    for number, written, label in entries:
        if (name := _existing(path.parent, prefix, written)) is None:
            missing.append(written)
        elif labels.setdefault(name, label) != label:
            raise InputError(
                f"{path}, row {number}: {written!r} already has the label {labels[name]!r}; keep one row"
            )
    if missing:
        warn(f"{path}: skipped rows that name no file: {first_few(missing)}")
    return labels


def _named(names: Sequence[str], wanted: str) -> str | None:
    return next((name for name in names if letters(name) == letters(wanted)), None)


def file_column(names: Sequence[str], headers: Headers) -> str | None:
    """`id` also names the rows of features, so it counts only where there are none."""
    has_features = any(
        name and name not in OWN_COLUMNS and letters(name) not in LABEL_NAMES for name in names
    )
    wanted = [*filter(None, [headers.file]), *FILE_NAMES, *([] if has_features else ["id"])]
    return next(filter(None, (_named(names, name) for name in wanted)), None)


def _rows(path: Path, headers: Headers) -> list[Row]:
    if path.suffix.lower() == ".jsonl":
        return list(_json_rows(path))
    return read_table(path, [file_column(_header(path, headers) or [], headers) or headers.file or "file"])


def _header(path: Path, headers: Headers) -> list[str] | None:
    """None if it has no column of files. Below it, a cell such as `path` may be a class."""

    def is_header(names: list[str]) -> bool:
        has_role = len(list(filter(None, names))) > 1 and COLUMN_ROLES.keys() & names
        return bool(has_role or file_column(names, headers))

    header = find_header(path, is_header)
    return header if header and file_column(header, headers) else None


def _json_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            values = json.loads(line).items() if line.strip() else ()
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{path}, line {number} is not a JSON object; write one on each line") from None
        if values:
            yield Row(number, {name.casefold(): _text(value) for name, value in values})


def _text(value: object) -> str:
    """Several labels are joined, and later refused as such."""
    return (
        ";".join(map(_text, value))
        if isinstance(value, list)
        else ""
        if value is None
        else str(value).strip()
    )


def _image_folder(path: Path, names: list[str]) -> str:
    """The table's own folder, or else the one beside it that holds these files."""

    def holds(prefix: str) -> bool:
        return any(_existing(path.parent, prefix, name) for name in names)

    if holds(""):
        return ""
    found = [folder.name for folder in visible_entries(path.parent) if folder.is_dir() and holds(folder.name)]
    if path.stem in found or len(found) == 1:
        return path.stem if path.stem in found else found[0]
    if found:
        raise InputError(
            f"the files in {path} could be those in any of {first_few(found)}; write their paths"
        )
    raise InputError(
        f"none of the files in {path} was found, such as {next(iter(names), '')!r}; "
        "a path starts at the table's own folder, or at one beside the table"
    )


def _existing(folder: Path, prefix: str, name: str) -> str | None:
    suffixes = SUFFIXES_LEFT_OUT[: 1 if IMAGE_SUFFIX.fullmatch(Path(name).suffix) else None]
    paths = (Path(prefix, name + suffix).as_posix() for suffix in suffixes)
    return next((path for path in paths if os.path.isfile(folder / path)), None)  # noqa: PTH113 (it never raises)

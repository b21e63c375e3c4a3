"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from serve.errors import InputError
from serve.utils.files import atomic, read_lines

SEPARATORS = "\t;|,"
HEAD_ROWS = 50
"""How far down a header is looked for."""
COLUMN_ROLES = {"id": "ids", "ids": "ids", "label": "labels", "labels": "labels", "class": "labels"}
"""The columns of a table of features that hold no feature."""

_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_END = "\0end"
_FIELD_LIMIT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Row:
    number: int
    """From 1, as a spreadsheet shows it."""
    cells: dict[str, str]
    """By column name in lower case."""

    def __getitem__(self, column: str) -> str:
        """The cell's text; empty where the table has no such column."""
        return self.cells.get(column, "")


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first header that has all of `columns`. Every cell is text."""
    separator = find_separator(path, columns)
    if separator is None:
        first = next((line.strip() for line in read_lines(path) if line.strip()), None)
        found = "is empty" if first is None else f"starts with {first[:60]!r}"
        raise InputError(f"{path} needs a header row with the columns {','.join(columns)}, but it {found}")
    rows = read_rows(path, separator)
    header = next((column_names(cells) for _, cells in rows if set(columns) <= set(column_names(cells))), [])
    if repeated := [column for column in columns if header.count(column) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]}; rename or remove one")
    table = []
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {number}: more cells than the header has columns; "
                f"put double quotes around a name that holds {separator!r}"
            )
        if len(cells) == 1 < len(columns) and set(cells[0]) & set(SEPARATORS):
            raise InputError(
                f"{path}, row {number}: separate the cells with {separator!r}, as the header does"
            )
        # The header comes again where two files were joined.
        if column_names(cells) != header:
            table.append(Row(number, dict(zip(header, cells, strict=False))))
    return table


def find_separator(path: Path, columns: Sequence[str]) -> str | None:
    """The separator of the header that has all of `columns`; None if there is no such header."""

    def headers(rows: list[list[str]]) -> list[bool]:
        return [set(columns) <= set(column_names(cells)) for cells in rows]

    # The earliest header wins, and a comma wins a tie.
    separator = sniff_separator(path, SEPARATORS[::-1], headers)
    return separator if any(headers(_head(path, separator))) else None


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> list[str] | None:
    """The column names in the first row that passes for a header, under the separator that gives most."""
    heads = ((column_names(cells) for cells in _head(path, separator)) for separator in SEPARATORS[::-1])
    return max(filter(None, (next(filter(is_header, head), None) for head in heads)), key=len, default=None)


def sniff_separator(path: Path, separators: str, score: Callable[[list[list[str]]], Any]) -> str:
    """The first of `separators` under which the file's first rows get the highest `score`."""
    return max(separators, key=lambda separator: score(_head(path, separator)))


def read_rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its number."""
    # An unclosed quote would silently swallow the rest of the file. Then it swallows this mark too.
    lines = chain(read_lines(path), [_END])
    for number, cells in enumerate(_parse(lines, separator), 1):
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise InputError(f"{path}, row {number}: a double quote is never closed; close or remove it")
        cells = [_unescape(cell) for cell in cells]
        if any(cells):
            yield number, cells


def column_names(cells: Sequence[str]) -> list[str]:
    return [cell.lstrip("\ufeff").casefold() for cell in cells]


def _head(path: Path, separator: str) -> list[list[str]]:
    """Line by line, so that a stray quote in a title cannot swallow the header."""
    lines = islice(filter(str.strip, read_lines(path)), HEAD_ROWS)
    return [next(_parse([line], separator)) for line in lines]


def _parse(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    while True:
        # A labeling tool's export may hold a whole image in one cell. The limit is the whole process's.
        with _FIELD_LIMIT_LOCK:
            limit = csv.field_size_limit(2**31 - 1)
            try:
                cells = next(reader, None)
            finally:
                csv.field_size_limit(limit)
        if cells is None:
            return
        yield [cell.strip() for cell in cells]


def write_table(path: Path | None, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, or to standard output if `path` is None.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which the reader takes off.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # Whatever the locale.
        _write(sys.stdout, chain([columns], rows))
        return
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        _write(file, chain([columns], rows))


def _write(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    plain = csv.writer(file, lineterminator="\n")
    quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = [_escape(cell) if isinstance(cell, str) else cell for cell in row]
        # A spreadsheet may start a new cell at these too, and the csv module does not quote them.
        splits = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in cells)
        (quoted if splits else plain).writerow(cells)


def _escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

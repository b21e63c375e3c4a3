"""Features in a table: optional `id` and `label` columns, and a number in every other one."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from adapt.data.folders import IMAGE_SUFFIX
from adapt.data.tables import COLUMN_ROLES, HEAD_ROWS, SEPARATORS, read_rows, sniff_separator
from serve.errors import InputError

MISSING = re.compile(r"(?<![^\t])(?:na|#?n/a|null|none|)(?![^\t])", re.IGNORECASE)
"""A cell with no value, in a line of tab-separated cells."""


def read_feature_csv(path: Path) -> tuple[dict[str, Any], list[int], list[str]]:
    """The arrays that an .npz file would hold, each example's row number, and the features' headers."""
    # The one that yields the most numbers, since a comma may also be a decimal mark.
    separator = sniff_separator(
        path, SEPARATORS + " ", lambda rows: sum(_is_number(cell) for row in rows[-5:] for cell in row)
    )
    head = [cells for _, cells in islice(read_rows(path, separator), HEAD_ROWS)]
    start, header = _find_header(head)
    text_columns = _text_columns(path, header)
    features = [
        column for column, name in enumerate(header) if not (name in COLUMN_ROLES or _is_index(column, name))
    ]
    if start == len(head) or not features:
        return {"features": []}, [], []
    arrays: dict[str, Any] = {role: [] for role in text_columns}
    row_numbers: list[int] = []
    values: list[str] = []

    def lines() -> Iterator[str]:
        decimal_marks: set[str] = set()
        for number, cells in islice(read_rows(path, separator), start, None):
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells, not {len(header)}; "
                    "every row needs the same columns"
                )
            row_numbers.append(number)
            for role, column in text_columns.items():
                arrays[role].append(cells[column])
            values[:] = (cells[column] for column in features)
            line = "\t".join(values)
            yield MISSING.sub("nan", _plain(line))
            decimal_marks.update(mark for mark in ".," if mark in line)
            if len(decimal_marks) > 1:
                raise InputError(
                    f"{path}, row {number}: the numbers so far use both '.' and ','; "
                    "use one decimal mark and no thousands separator"
                )

    try:
        arrays["features"] = np.loadtxt(lines(), np.float32, comments=None, delimiter="\t", ndmin=2)
    except ValueError:
        cell = min(values, key=lambda cell: _is_number(cell) or bool(MISSING.fullmatch(cell)))
        if IMAGE_SUFFIX.fullmatch(Path(cell).suffix):
            raise InputError(
                f"{path} lists images such as {cell!r}; name their column with --file-column"
            ) from None
        raise InputError(
            f"{path}, row {row_numbers[-1]}: {cell!r} is not a number; write it with no unit or thousands "
            "separator. Only the columns named id and label may hold text."
        ) from None
    return arrays, row_numbers, [header[column] for column in features]


def _find_header(head: Sequence[list[str]]) -> tuple[int, list[str]]:
    """How many rows come before the data, and the columns' names (their numbers if there is no header)."""
    # numpy.savetxt puts "# " before the header.
    rows = [_trimmed([cell.casefold().removeprefix("# ") for cell in cells]) for cells in head]
    for position, cells in enumerate(rows):
        if len(cells) > 1 and COLUMN_ROLES.keys() & cells:
            return position + 1, cells
    for position, cells in enumerate(rows):
        # A data frame numbers the columns that have no names. After its index, they may be in any order.
        numbers = [str(column) for column in range(len(cells))]
        indexed = _is_index(0, cells[0]) and set(cells[1:]) == set(numbers[:-1])
        if len(cells) > 2 and (indexed or cells == numbers):
            return position + 1, cells
        if any(map(_is_number, cells)) and (len(cells) >= len(rows[-1]) or all(map(_is_number, cells))):
            above = rows[position - 1] if position else []
            return position, above if len(above) >= len(cells) else numbers
    return len(rows), []


def _text_columns(path: Path, header: Sequence[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column, name in enumerate(header):
        if name in COLUMN_ROLES and columns.setdefault(COLUMN_ROLES[name], column) != column:
            raise InputError(f"{path} has two columns of {COLUMN_ROLES[name]}; remove one")
    return {"ids": 0, **columns} if header and _is_index(0, header[0]) else columns


def _is_index(column: int, name: str) -> bool:
    """A data frame saves its index first, with no name, and calls it "Unnamed: 0" once it has read it."""
    return (column == 0 and name in ("", "index")) or name.startswith("unnamed: 0")


def _plain(numbers: str) -> str:
    return numbers.replace(",", ".").replace("−", "-")


def _is_number(cell: str) -> bool:
    try:
        float(_plain(cell))
    except ValueError:
        return False
    return _plain(cell).isascii() and "_" not in cell  # Python reads more forms than numpy does.


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet pads a row with."""
    return cells[: max(column for column, cell in enumerate(cells) if cell) + 1]

"""Features in a table: optional `id` and `label` columns, and a number in every other one."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapt.data.tables import HEAD_ROWS, SEPARATORS, read_rows, split_line
from serve.errors import InputError
from serve.utils.files import read_lines

ROLES = {"id": "ids", "ids": "ids", "label": "labels", "labels": "labels", "class": "labels"}
MISSING = ("", "na", "n/a", "#n/a", "null", "none")


def read_feature_csv(path: Path) -> tuple[dict[str, Any], list[int], list[str]]:
    """The arrays that an .npz file would hold, each example's row number, and the features' names."""
    separator = _find_separator(path)
    start, header = _find_header(list(islice(read_rows(path, separator), HEAD_ROWS)))
    text_columns = _text_columns(path, header)
    feature_columns = [
        column for column, name in enumerate(header) if name not in ROLES and not _is_index(column, name)
    ]
    arrays: dict[str, list[Any]] = {role: [] for role in ("features", *text_columns)}
    row_numbers = []
    decimal_marks: set[str] = set()
    for number, cells in islice(read_rows(path, separator), start, None):
        place = f"{path}, row {number}"
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InputError(
                f"{place}: {len(cells)} cells, not {len(header)}; every row needs the same columns"
            )
        values = [cells[column] for column in feature_columns]
        arrays["features"].append(_numbers(values, place))
        joined = "".join(values)
        decimal_marks.update(mark for mark in ".," if mark in joined)
        if len(decimal_marks) > 1:
            raise InputError(
                f"{place}: the numbers so far use both '.' and ','; "
                "use one decimal mark and no thousands separator"
            )
        for role, column in text_columns.items():
            arrays[role].append(cells[column])
        row_numbers.append(number)
    return arrays, row_numbers, [header[column] for column in feature_columns]


def _find_separator(path: Path) -> str:
    """The one that yields the most numbers, since a comma may also be a decimal mark."""
    lines = list(islice(filter(str.strip, read_lines(path)), HEAD_ROWS))[-5:]
    return max(
        SEPARATORS + " ",
        key=lambda separator: sum(_is_number(cell) for line in lines for cell in split_line(line, separator)),
    )


def _find_header(head: Sequence[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """How many rows come before the data, and the columns' names (made up where there is no header)."""
    # numpy.savetxt puts "# " before the header.
    rows = [_trimmed([cell.casefold().removeprefix("# ") for cell in cells]) for _, cells in head]
    for position, cells in enumerate(rows):
        if len(cells) > 1 and ROLES.keys() & cells:
            return position + 1, cells
    for position, cells in enumerate(rows):
        # A data frame numbers the columns that have no names.
        numbered = cells[1:] if _is_index(0, cells[0]) else cells
        if len(numbered) > 2 and numbered == [str(column) for column in range(len(numbered))]:
            return position + 1, cells
        if any(map(_is_number, cells)) and (len(cells) >= len(rows[-1]) or all(map(_is_number, cells))):
            above = rows[position - 1] if position else []
            return position, above if len(above) >= len(cells) else [str(n) for n in range(len(cells))]
    return len(rows), []


def _text_columns(path: Path, header: Sequence[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column, name in enumerate(header):
        if name in ROLES and columns.setdefault(ROLES[name], column) != column:
            raise InputError(f"{path} has two columns of {ROLES[name]}; remove one")
    return {"ids": 0, **columns} if header and _is_index(0, header[0]) else columns


def _is_index(column: int, name: str) -> bool:
    """A data frame saves its index first, with no name, and calls it "Unnamed: 0" once it has read it."""
    return (column == 0 and name in ("", "index")) or name.startswith("unnamed: 0")


def _numbers(cells: Sequence[str], place: str) -> NDArray[np.float32]:
    values = []
    for cell in cells:
        try:
            values.append(_number(cell))
        except ValueError:
            if cell.casefold() not in MISSING:
                raise InputError(
                    f"{place}: {cell!r} is not a number; write it with no unit or thousands separator. "
                    "Only the columns named id and label may hold text"
                ) from None
            values.append(np.nan)
    with np.errstate(over="ignore"):
        return np.array(values, np.float32)


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def _is_number(cell: str) -> bool:
    try:
        _number(cell)
    except ValueError:
        return False
    return True


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that a spreadsheet pads a row with."""
    return cells[: max(column for column, cell in enumerate(cells) if cell) + 1]

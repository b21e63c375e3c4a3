"""Adding answers to labels.csv, and keeping all else that a person wrote there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from adapt.data.labels import LABEL_COLUMNS, REQUIRED_COLUMNS, Label, read_labels, write_labels
from adapt.data.tables import Row, column_names, find_separator, read_rows, read_table, write_table
from adapt.labeling.entries import listed
from adapt.labeling.pool import Pool
from adapt.workspace import layout
from serve.errors import InputError

LOCK = layout.STATE / "labels.lock"

OnConflict = Literal["refuse", "overwrite", "keep"]


@dataclass
class Outcome:
    new: int = 0
    same: int = 0
    different: int = 0


def merge(labels: Sequence[Label], pool: Pool, on_conflict: OnConflict) -> Outcome:
    """All or nothing. The file is not touched if nothing in it would change."""
    with FileLock(LOCK):
        if not layout.LABELS.exists():
            write_labels(layout.LABELS, [])
        read_labels(layout.LABELS)  # A fault that is there already must not be buried.
        sheet, outcome, conflicts = _Sheet(layout.LABELS), Outcome(), []
        rows_of: dict[str, list[Row]] = defaultdict(list)
        for row in sheet.rows:
            if row["id"] and (example := pool.find(row["id"], row["sha256"].lower())):
                rows_of[example.sha256].append(row)
        for label in labels:
            rows = rows_of[label.sha256]
            answered = [row for row in rows if row["label"]]
            different = [row for row in answered if pool.spelling(row["label"]) != label.label]
            if not answered:
                outcome.new += 1
                sheet.set(rows[0] if rows else None, asdict(label))
            elif not different:
                outcome.same += 1
            else:
                outcome.different += 1
                conflicts.append(_conflict(different[0], label))
                for row in different if on_conflict == "overwrite" else ():
                    sheet.set(row, {"label": label.label})
        if conflicts and on_conflict == "refuse":
            raise InputError(
                f"nothing was imported, since {layout.LABELS} has other answers:\n{listed(conflicts)}\n"
                "Add --overwrite to replace them, or --keep to leave them and import the rest."
            )
        if outcome.new or (conflicts and on_conflict == "overwrite"):
            sheet.save()
        return outcome


def _conflict(row: Row, label: Label) -> str:
    return f"row {row.number}: {label.id!r} is {row['label']!r} there, and the new answer is {label.label!r}"


class _Sheet:
    """A table with its title, its own columns and its order, which `read_table` alone would drop."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.rows = read_table(path, REQUIRED_COLUMNS)
        lines = dict(read_rows(path, find_separator(path, REQUIRED_COLUMNS) or ","))
        self._cells = {row.number: lines[row.number] for row in self.rows}
        self._added: list[list[str]] = []
        self._top: list[list[str]] = []
        for cells in lines.values():
            self._top.append(cells)
            self._columns = column_names(cells)
            if set(REQUIRED_COLUMNS) <= set(self._columns):
                break
        missing = [column for column in LABEL_COLUMNS if column not in self._columns]
        self._top[-1] += missing
        self._columns += missing

    def set(self, row: Row | None, values: dict[str, object]) -> None:
        """Change a row's cells, or add a row."""
        if row is None:
            self._added.append([])
        cells = self._cells[row.number] if row else self._added[-1]
        cells[:] = self._padded(cells)
        for position, column in enumerate(self._columns):
            if column in values:
                cells[position] = str(values[column])

    def save(self) -> None:
        first, *rest = *self._top, *map(self._padded, (*self._cells.values(), *self._added))
        write_table(self._path.resolve(), first, rest)  # Through a link, and not over it.

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * len(self._columns))[: len(self._columns)]

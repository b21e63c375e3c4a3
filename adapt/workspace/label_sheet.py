"""Editing labels.csv while keeping what a person wrote there: a title, other columns, and the order."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from adapt.data.labels import LABEL_COLUMNS, REQUIRED_COLUMNS, answered_rows, parse_label
from adapt.data.tables import Row, column_names, find_separator, read_rows, read_table, write_table

Edit = tuple[Sequence[Row], Mapping[str, str] | None]
"""A picture's rows and their new cells. Without rows, one is added. Without cells, the rows go."""


class Sheet:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_blank = not (path.exists() and path.stat().st_size)
        self.rows = [] if self._is_blank else read_table(path, REQUIRED_COLUMNS)
        answered = answered_rows(path, self.rows)
        self.labels = {row.number: parse_label(row, f"{path}, row {row.number}") for row in answered}

    def save(self, edits: Sequence[Edit]) -> None:
        if not edits:
            return
        lines = {1: list(LABEL_COLUMNS)}
        if not self._is_blank:
            lines = dict(read_rows(self._path, find_separator(self._path, REQUIRED_COLUMNS) or ","))
        top = []
        for header in lines.values():
            top.append(header)
            if set(REQUIRED_COLUMNS) <= set(column_names(header)):
                break
        filled = (column for _, cells in edits for column, text in (cells or {}).items() if text)
        header += [
            name for name in dict.fromkeys((*LABEL_COLUMNS, *filled)) if name not in column_names(header)
        ]
        columns = column_names(header)
        body = {row.number: (lines[row.number] + [""] * len(columns))[: len(columns)] for row in self.rows}
        for new_number, (rows, cells) in enumerate(edits, max(lines) + 1):
            for number in [row.number for row in rows] or [new_number]:
                if cells is None:
                    del body[number]
                else:
                    body[number] = list(map(cells.get, columns, body.get(number, [""] * len(columns))))
        write_table(self._path.resolve(), top[0], [*top[1:], *body.values()])  # Through a link, not over it.

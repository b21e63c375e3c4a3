"""Label Studio's answers: its JSON, JSON-MIN and CSV exports, and the tasks that its API lists."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, TypeAdapter, ValidationError

from adapt.data.tables import find_separator, read_table
from adapt.labeling.entries import Entry
from adapt.utils.names import SKIP_NAME
from serve.errors import InputError
from serve.utils.files import read_lines

ID_KEY = "acclimate_id"
"""In a task's data. A flat export's `id` is the task's own number."""
CHOICE_KEYS = ("label", "choice")
"""A flat export names its column after the Choices tag: ours, or that of Label Studio's template."""
FLAT_MARK = "annotation_id"


class _Value(BaseModel, coerce_numbers_to_str=True):
    choices: list[str] = []


class _Result(BaseModel):
    value: _Value = _Value()


class _Annotation(BaseModel):
    id: int | None = None
    result: list[_Result] | None = None
    was_cancelled: bool = False


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = []


TASKS = TypeAdapter(list[Task])


def read_json(path: Path) -> list[Entry]:
    try:
        items = json.loads("".join(read_lines(path)))
        items = TypeAdapter(list[dict[str, Any]]).validate_python(
            items if isinstance(items, list) else [items]
        )
        if not all(FLAT_MARK in item for item in items):
            return from_tasks(TASKS.validate_python(items), str(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}); export it again") from None
    except (ValidationError, RecursionError):
        raise InputError(f"{path} is not a Label Studio export; choose JSON, JSON-MIN or CSV there") from None
    return _from_flat(items, path)


def is_csv_export(path: Path) -> bool:
    return find_separator(path, [FLAT_MARK]) is not None


def read_csv(path: Path) -> list[Entry]:
    return _from_flat([row.cells for row in read_table(path, [FLAT_MARK])], path)


def from_tasks(tasks: Iterable[Task], origin: str, tag: str | None = None) -> list[Entry]:
    """One entry for each choice, so that a disagreement is noticed. A Skip yields to an answer."""
    entries = []
    for task in tasks:
        said = [
            (annotation.id, choice)
            for annotation in task.annotations
            for result in annotation.result or ()
            for choice in result.value.choices
            if not annotation.was_cancelled
        ]
        skips = [(annotation.id, SKIP_NAME) for annotation in task.annotations if annotation.was_cancelled]
        for number, choice in said or skips:
            entries.append(_entry(task.data, choice, f"{origin}, task {task.id}, annotation {number}"))
    return entries


def _from_flat(rows: list[dict[str, Any]], path: Path) -> list[Entry]:
    key = next((key for key in CHOICE_KEYS if any(key in row for row in rows)), None)
    if key is None and not all(ID_KEY in row for row in rows):
        raise InputError(f"{path} has no column named label or choice; export the project as JSON instead")
    return [
        _entry(row, choice, f"{path}, task {_text(row.get('id'))}, annotation {_text(row[FLAT_MARK])}")
        for row in sorted(rows, key=lambda row: _text(row.get("id")).zfill(20))
        for choice in _choices(row.get(key or ""))
    ]


def _choices(cell: Any) -> Iterator[str]:
    """Several choices are an object, which a CSV file holds as JSON."""
    if isinstance(cell, str) and cell.startswith('{"choices":'):
        try:
            cell = json.loads(cell)
        except ValueError:
            cell = cell.strip()
    values = cell.get("choices") if isinstance(cell, dict) else cell
    return filter(None, map(_text, values if isinstance(values, list) else [values]))


def _entry(data: Mapping[str, Any], label: str, place: str) -> Entry:
    if data.get(ID_KEY):
        cells = {key: _text(data.get(key)) for key in ("round", "kind", "sha256", "offered")}
        return Entry.of(cells | {"id": _text(data[ID_KEY]), "label": label}, place)
    if not (url := _text(data.get("image"))):
        raise InputError(f"{place} names no image; a task's data needs the key `image` or `{ID_KEY}`")
    return Entry(_file_name(url), label, place, from_tool=True)


def _file_name(url: str) -> str:
    """For a project that the user filled: an upload, a local file, or any other address."""
    if upload := re.search(r"upload/\d+/[0-9a-f]{8}-([^/]+)$", unquote(url)):
        return upload[1]
    local = re.search(r"/local-files/?\?d=(.+)", url)
    return unquote(local[1] if local else url.partition("?")[0])


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()

"""Label Studio's answers: its JSON, JSON-MIN and CSV exports, and the tasks that its API lists."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, TypeAdapter, ValidationError

from adapt.data.tables import find_separator, read_table
from adapt.labeling.entries import Entry
from adapt.utils.console import warn
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, first_few
from serve.errors import InputError
from serve.gateway.label_config import class_tag
from serve.utils.files import read_lines

ID_KEY = "acclimate_id"
"""In a task's data. A flat export's `id` is the task's own number."""
CHOICE_KEYS = ("label", "choice")
"""A flat export names its column after the Choices tag: ours, or that of Label Studio's template."""
FLAT_MARK = "annotation_id"
REGION_KEYS = frozenset({"x", "points", "rle", "vertices"})


class _Value(BaseModel, coerce_numbers_to_str=True, extra="allow"):
    choices: list[str] = []
    taxonomy: list[list[str]] = []
    """Paths from the tree's root."""


class _Result(BaseModel):
    from_name: str = ""
    value: _Value = _Value()

    def answers(self, classes: Lookup) -> list[str]:
        """A choice that comes with a box, or any other region, is not about the whole image."""
        if REGION_KEYS.intersection(self.value.model_extra or ()):
            return []
        nodes = (
            next((node for node in reversed(path) if classes.find_all(node)), path[-1])
            for path in filter(None, self.value.taxonomy)
        )
        return [*self.value.choices, *nodes]


class _Annotation(BaseModel):
    id: int | None = None
    result: list[_Result] | None = None
    was_cancelled: bool = False

    def answers(self, tags: Sequence[str], classes: Lookup) -> list[str]:
        """Those under the first of `tags` that has any."""
        for tag in () if self.was_cancelled else tags:
            results = (result for result in self.result or () if result.from_name == tag)
            if said := [answer for result in results for answer in result.answers(classes)]:
                return said
        return []


class Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]
    annotations: list[_Annotation] = []


TASKS = TypeAdapter(list[Task])


def read_json(path: Path, classes: Sequence[str]) -> list[Entry]:
    try:
        items = json.loads("".join(read_lines(path)))
        items = TypeAdapter(list[dict[str, Any]]).validate_python(
            items if isinstance(items, list) else [items]
        )
        is_flat = all(FLAT_MARK in item for item in items)
        tasks = _unflattened(items, path) if is_flat else TASKS.validate_python(items)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}); export it again") from None
    except (ValidationError, RecursionError):
        raise InputError(f"{path} is not a Label Studio export; choose JSON, JSON-MIN or CSV there") from None
    return from_tasks(tasks, str(path), classes=classes)


def is_csv_export(path: Path) -> bool:
    return find_separator(path, [FLAT_MARK]) is not None


def read_csv(path: Path, classes: Sequence[str]) -> list[Entry]:
    tasks = _unflattened([row.cells for row in read_table(path, [FLAT_MARK])], path)
    return from_tasks(tasks, str(path), classes=classes)


def from_tasks(tasks: Iterable[Task], origin: str, classes: Sequence[str]) -> list[Entry]:
    """One entry for each choice, so that a disagreement is noticed. A Skip yields to an answer."""
    # A task that was pushed holds its picture, which is not needed here.
    tasks = [
        task.model_copy(update={"data": task.data | {"image": ""}}) if task.data.get(ID_KEY) else task
        for task in tasks
    ]
    results = [result for task in tasks for one in task.annotations for result in one.result or ()]
    known, tags = Lookup(classes), _class_tags(results, classes)
    entries, classless = [], []
    for task in tasks:
        said = [(one.id, answer) for one in task.annotations for answer in one.answers(tags, known)]
        said = said or [(one.id, SKIP_NAME) for one in task.annotations if one.was_cancelled]
        for number, answer in said:
            entries.append(_entry(task.data, answer, f"{origin}, task {task.id}, annotation {number}"))
        if task.annotations and not said:
            classless.append(f"task {task.id}")
    if others := sorted({result.from_name for result in results} - set(tags)):
        warn(f"{origin}: ignored the tags {first_few(others)}, which do not give the whole image's class")
    if classless:
        warn(f"{origin}: left out tasks whose annotations give no class: {first_few(classless, shown=12)}")
    return entries


def _class_tags(results: Sequence[_Result], classes: Sequence[str]) -> list[str]:
    """The Choices or Taxonomy tag that holds the class; then any Taxonomy tag that holds nothing else."""
    known, values = Lookup([*classes, UNKNOWN_NAME, SKIP_NAME]), defaultdict(set)
    for result in results:
        for answer in result.answers(known):
            values[result.from_name].add(answer)
    trees = {result.from_name for result in results if result.value.taxonomy}
    stand_ins = [name for name in values if name in trees and all(map(known.find_all, values[name]))]
    lists = {name: said for name, said in values.items() if name not in stand_ins}
    if stand_ins:  # Then a list that names no class is another question.
        lists = {name: said for name, said in lists.items() if any(map(Lookup(classes).find_all, said))}
    return [class_tag(lists, classes), *stand_ins] if lists else stand_ins


def _unflattened(rows: list[dict[str, Any]], path: Path) -> list[Task]:
    """A flat export has a row for each annotation, with its tags' columns among the task's data."""
    try:
        tasks = TASKS.validate_python(
            {
                "id": row.get("id") or None,
                "data": row,
                "annotations": [{"id": row[FLAT_MARK] or None, "result": list(_results(row))}],
            }
            for row in rows
        )
    except (ValidationError, RecursionError):
        raise InputError(f"{path} is not as Label Studio wrote it; export it again") from None
    has_tag = any(task.annotations[0].result or task.data.keys() & CHOICE_KEYS for task in tasks)
    if not has_tag and not all(ID_KEY in row for row in rows):
        raise InputError(f"{path} has no column named label or choice; export the project as JSON instead")
    return sorted(tasks, key=lambda task: task.id or 0)


def _results(row: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A single choice is plain text. Any other result is an object, which a CSV file holds as JSON."""
    for name, cell in row.items():
        if isinstance(cell, str) and cell.startswith(('{"', '[{"', '["')):
            with suppress(ValueError):
                cell = json.loads(cell)
        for value in cell if isinstance(cell, list) else [cell]:
            if isinstance(value, dict) and value.keys() & {"choices", "taxonomy", *REGION_KEYS}:
                yield {"from_name": name, "value": value}
            elif name in CHOICE_KEYS and _text(value):
                yield {"from_name": name, "value": {"choices": [_text(value)]}}


def _entry(data: Mapping[str, Any], label: str, place: str) -> Entry:
    if data.get(ID_KEY):
        cells = {key: _text(data.get(key)) for key in ("round", "kind", "sha256", "offered")}
        return Entry.of(cells | {"id": _text(data[ID_KEY]), "label": label}, place, is_generated=True)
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

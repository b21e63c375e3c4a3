"""A file of class names: one on each line, or a table. A class may have a description."""

import re
from collections.abc import Iterator
from pathlib import Path

from adapt.data.tables import find_separator, read_table
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, fold
from serve.errors import InputError
from serve.utils.files import read_lines

NAME_COLUMNS = ("name", "class", "label")
INDEX_COLUMNS = ("index", "idx", "id", "class_id", "output", "")
NUMBERED = re.compile(r"(\d{1,5})(?:\s*[:,;]\s*|[.)]?\s+)(.+)")
MAX_CLASSES = 10_000
HEADING = re.compile(r"((class|label)[ _]names?|names|classes|labels|categories):?", re.IGNORECASE)
COMMENT = re.compile(r"#\s|```")
"""The second is the fence around a list that was pasted from a chat."""
SEPARATOR = re.compile(r"(?<!\d):|:(?!\d)|\t")
"""Between a name and its description. A colon between digits, as in 10:1, belongs to the name."""
BULLET = re.compile(r"^([-*•]|\d+[.)])\s+")


def read_class_file(path: Path, of_outputs: bool = False) -> dict[str, str]:
    """Each class's description, which may be empty. A model's outputs may be numbered, in any order."""
    if not path.is_file():
        raise InputError(f"there is no file {path}; give a text file with a class name on each line")
    classes: dict[str, tuple[str, str]] = {}
    for number, name, description in (of_outputs and _numbered(path)) or _entries(path):
        name, description = " ".join(name.split()), " ".join(description.split())
        if not name or fold(name) in (UNKNOWN_NAME, SKIP_NAME):
            raise InputError(f"{path}, row {number}: {name!r} cannot be the name of a class")
        first, earlier = classes.get(fold(name), (name, ""))
        if first != name:
            raise InputError(
                f"{path}, row {number}: {first!r} and {name!r} differ only in letter case; rename one"
            )
        if earlier and description and earlier != description:
            raise InputError(f"{path}, row {number}: {name!r} already has another description; keep one")
        classes[fold(name)] = first, earlier or description
        if len(classes) > MAX_CLASSES:
            raise InputError(f"{path} names more than {MAX_CLASSES:,} classes, which is the limit")
    if not classes:
        raise InputError(f"{path} names no class; write one on each line")
    if len(classes) == 1 and re.search("[,;]", name):
        raise InputError(f"{path} has its classes on a single line; write one on each line")
    return dict(classes.values())


def _numbered(path: Path) -> list[tuple[int, str, str]]:
    """The entries in the order of their numbers. Empty unless each has one, and they count from 0 or 1."""
    if path.suffix.lower() in (".csv", ".tsv"):
        rows = read_table(path, [_name_column(path)])
        column = next((name for name in INDEX_COLUMNS if rows and name in rows[0].cells), "none")
        pairs = list(zip((row[column] for row in rows), _entries(path), strict=True))
    else:
        lines = ((at, NUMBERED.fullmatch(line)) for at, line in _lines(path))
        pairs = [(found[1], (at, found[2], "")) if found else ("", (at, "", "")) for at, found in lines]
    ordered = sorted((int(index), entry) for index, entry in pairs if index.isdecimal())
    start = ordered[0][0] if ordered else 0
    if start > 1 or [index for index, _ in ordered] != list(range(start, start + len(pairs))):
        return []
    return [entry for _, entry in ordered]


def _name_column(path: Path) -> str:
    return next((name for name in NAME_COLUMNS if find_separator(path, [name])), NAME_COLUMNS[0])


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    if path.suffix.lower() in (".csv", ".tsv"):
        column = _name_column(path)
        yield from ((row.number, row[column], row["description"]) for row in read_table(path, [column]))
        return
    for number, line in _lines(path):
        name, description = [*SEPARATOR.split(BULLET.sub("", line), maxsplit=1), ""][:2]
        yield number, name, description


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Without comments and a heading."""
    lines = ((number, line.strip()) for number, line in enumerate(read_lines(path), 1))
    for at, (number, line) in enumerate(one for one in lines if one[1] and not COMMENT.match(one[1])):
        if at == 0 and line.lower().rstrip(":") in NAME_COLUMNS:
            raise InputError(
                f"{path}, row {number}: {line!r} could be a heading or a class; delete it, or move it down"
            )
        if at or not HEADING.fullmatch(line):
            yield number, line

"""Filling in a page's template. Every value is escaped, so users' names stay text."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined

from serve.utils.files import write_whole


def counted(number: int, noun: str, plural: str = "") -> str:
    """1 image; 1,797 images."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def write_html(path: Path, template: str, **values: object) -> None:
    """`template` is a path inside the package."""
    page = _templates().get_template(template).render(counted=counted, **values)
    write_whole(path, page.encode(errors="replace"))


@cache
def _templates() -> Environment:
    return Environment(
        loader=FileSystemLoader(str(files("adapt"))),
        bytecode_cache=FileSystemBytecodeCache(),  # Compiling takes longer than filling in.
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

"""Finding image files, in a folder or in a list."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from adapt.console import warn
from adapt.data.names import some, tidy
from adapt.data.tables import read_lines
from serve.errors import InputError
from serve.images import looks_like_image

LIST_SUFFIXES = (".txt", ".lst", ".list")

IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|tiff?|bmp|gif|hei[cf]|avif|p[bgnp]m)", re.IGNORECASE)
SIDECAR_SUFFIX = re.compile(r"\.([ct]sv|txt|xml|jsonl?|ya?ml|md|xmp|aae|dvc)", re.IGNORECASE)
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin")


def find_images(folder: Path) -> list[Path]:
    """Every image under `folder`, in the order of their relative paths.

    A file named like an image always counts, so that a damaged one is reported when it is decoded.
    Any other file counts if it starts like an image.
    """
    images, others = [], []
    for path in _walk(folder, ()):
        if IMAGE_SUFFIX.fullmatch(path.suffix) or looks_like_image(path):
            images.append(path)
        elif not SIDECAR_SUFFIX.fullmatch(path.suffix):
            others.append(path.relative_to(folder).as_posix())
    if others:
        warn(f"{folder}: ignored what is not an image in a supported format: {some(others)}")
    return sorted(images, key=Path.as_posix)


def visible_entries(folder: Path) -> list[Path]:
    """What `folder` holds, without the files that operating systems leave behind."""
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and path.name.casefold() not in SYSTEM_NAMES
    )


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    # A link that leads back up would never end.
    if any(visited.is_relative_to(real) for visited in above):
        return
    try:
        entries = visible_entries(folder)
        subfolders = {path for path in entries if path.is_dir()}
    except OSError as error:
        warn(f"skipped the folder {folder}: {error.strerror}")
        return
    for path in entries:
        if path in subfolders:
            yield from _walk(path, (*above, real))
        elif path.is_file() or not path.exists():  # A broken link is reported later; a pipe would block.
            yield path


def folder_label(image_id: str) -> str:
    """The first subfolder of a relative path; empty where there is none."""
    subfolder, slash, _ = image_id.partition("/")
    return subfolder.strip() if slash else ""


def read_image_list(path: Path) -> dict[str, str]:
    """From each listed image's path, relative to the list's folder, to its label (empty if it has none)."""
    labels: dict[str, str] = {}
    missing = []
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if not line or line.startswith("#"):
            continue
        entry = _split_entry(line, path.parent)
        if entry is None:
            missing.append(line)
        elif labels.setdefault(*entry) != entry[1]:
            raise InputError(
                f"{path}, line {number}: {entry[0]!r} is already listed with the label "
                f"{labels[entry[0]]!r}; keep one of the two lines"
            )
    if missing and not labels:
        raise InputError(
            f"none of the files in {path} was found, such as {missing[0]!r}; "
            "each line is a path relative to the list's own folder, then an optional label"
        )
    if missing:
        warn(f"{path}: skipped lines that name no file: {some(missing)}")
    return labels


def _split_entry(line: str, root: Path) -> tuple[str, str] | None:
    """Both a path and a label may hold spaces, so the path ends where it names a file."""
    for gap in re.finditer(r"\s+|$", line):
        written = line[: gap.start()]
        for name in (Path(written).as_posix(), tidy(written.strip('"'))):
            if os.path.isfile(root / name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                return name, line[gap.end() :].strip('"')
    return None

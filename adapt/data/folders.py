"""Telling what a path holds, and finding image files in a folder, a bucket or a list."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from adapt.data.columns import several_labels
from adapt.utils.console import warn
from adapt.utils.names import first_few, tidy
from adapt.utils.storage import is_remote, list_objects
from serve.errors import InputError
from serve.utils.files import read_lines

FEATURE_SUFFIXES = (".npz", ".mat", ".csv", ".tsv")
LIST_SUFFIXES = (".txt", ".lst", ".list")

IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|tiff?|bmp|gif|hei[cf]|avif|p[bgnp]m)", re.IGNORECASE)
SIDECAR_SUFFIX = re.compile(r"\.([ct]sv|txt|xml|jsonl?|ya?ml|md|xmp|aae|dvc)", re.IGNORECASE)
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin")


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in FEATURE_SUFFIXES and not path.is_dir()


def scan(folder: Path) -> dict[str, str]:
    """Every image under `folder`, by its relative path and in that order, with its `stamp`."""
    return dict(sorted(walk_images(folder)))


def walk_images(folder: Path) -> Iterator[tuple[str, str]]:
    """The same in any order, one at a time.

    A file named like an image always counts, so that a damaged one is reported when it is decoded.
    Any other file on this machine counts if it starts like an image.
    """
    others, remote = [], is_remote(folder)
    for name, version in _listed(folder) if remote else _walk(folder, "", ()):
        suffix = posixpath.splitext(name)[1]
        if IMAGE_SUFFIX.fullmatch(suffix) or (not remote and _looks_like_image(folder / name)):
            yield name, version
        elif not SIDECAR_SUFFIX.fullmatch(suffix):
            others.append(name)
    if others:
        warn(f"{folder}: ignored what is not an image in a supported format: {first_few(sorted(others))}")


def _looks_like_image(file: Path) -> bool:
    from serve.inference.images import looks_like_image  # Pillow is slow to import, and seldom needed.

    return looks_like_image(file)


def find_images(folder: Path) -> list[Path]:
    return [folder / name for name in scan(folder)]


def stamp(file: Path | os.DirEntry[str]) -> str:
    """A text that changes when the file does. Empty for a file that cannot be reached."""
    try:
        status = file.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def visible_entries(folder: Path) -> list[Path]:
    """What `folder` holds, without the files that operating systems leave behind."""
    return sorted(path for path in folder.iterdir() if _is_visible(path.name))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.casefold() not in SYSTEM_NAMES


def _listed(folder: Path) -> Iterator[tuple[str, str]]:
    return (item for item in list_objects(folder).items() if all(map(_is_visible, item[0].split("/"))))


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    real = folder.resolve()
    # A link that leads back up would never end.
    if any(visited.is_relative_to(real) for visited in above):
        return
    try:
        entries = os.scandir(folder)
    except OSError as error:
        warn(f"skipped the folder {folder}: {error.strerror}")
        return
    for entry in (entry for entry in entries if _is_visible(entry.name)):
        version = stamp(entry)
        # A broken link is reported later; a pipe would block.
        if not version or entry.is_file():
            yield prefix + entry.name, version
        elif entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", (*above, real))


def read_image_list(path: Path, *, labelled: bool = False) -> dict[str, str]:
    """From each listed image's path, relative to the list's folder, to its label (empty if it has none).

    The labels are checked only if `labelled`.
    """
    labels: dict[str, str] = {}
    unquoted: dict[str, int] = {}
    missing = []
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if not line or line.startswith("#"):
            continue
        if (entry := _split_entry(line, path.parent)) is None:
            missing.append(line)
            continue
        name, written = entry
        label = written.strip('"')
        if labels.setdefault(name, label) != label and labelled:
            raise InputError(
                f"{path}, line {number}: {name!r} is already listed with the label "
                f"{labels[name]!r}; keep one of the two lines"
            )
        # Quotes, or a folder of that name, show that a label of several words is one class.
        if (written == label and label not in name.split("/")) or '"' in label:
            unquoted.setdefault(label, number)
    doubtful = several_labels(labels.values(), r'\s,;|"') if labelled else ()
    for label, number in unquoted.items():
        if label in doubtful:
            raise InputError(
                f"{path}, line {number}: {label!r} is several labels, but an image has one class; "
                "keep one label or, if this is one class's name, put double quotes around it"
            )
    if missing and not labels:
        raise InputError(
            f"none of the files in {path} was found, such as {missing[0]!r}; "
            "each line is a path relative to the list's own folder, then an optional label"
        )
    if missing:
        warn(f"{path}: skipped lines that name no file: {first_few(missing)}")
    return labels


def _split_entry(line: str, root: Path) -> tuple[str, str] | None:
    """Both a path and a label may hold spaces, so the path ends where it names a file."""
    for gap in re.finditer(r"\s+|$", line):
        written = line[: gap.start()]
        for name in (Path(written).as_posix(), tidy(written.strip('"'))):
            if os.path.isfile(root / name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                return name, line[gap.end() :]
    return None

"""A file that lists images: a plain list, or a table."""

from pathlib import Path

from adapt.data.folders import LIST_SUFFIXES, read_image_list
from adapt.data.image_tables import USUAL, Headers, is_image_table, read_image_table
from adapt.data.splits import Use
from adapt.utils.storage import is_remote


def read_listing(
    path: Path, headers: Headers = USUAL, labelled: bool = False, use: Use | None = None
) -> dict[str, str] | None:
    """From each image's path, relative to the file's folder, to its label. None if `path` is no such file."""
    if is_remote(path) or not path.is_file():
        return None
    if path.suffix.lower() in LIST_SUFFIXES:
        return read_image_list(path, labelled=labelled)
    return read_image_table(path, headers, labelled, use) if is_image_table(path, headers) else None

"""Small files to read."""

from hypothesis import settings

from tests.helpers.tiny_model import picture

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def write(path, contents):
    """Write bytes, or text with its line ends as they are, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def write_images(folder, *names):
    """Write a different picture under each name, and return `folder`."""
    for number, name in enumerate(names):
        write(folder / name, picture((number, 0, 0)))
    return folder

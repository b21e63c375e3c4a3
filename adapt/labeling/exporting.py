"""The batch as a folder for another tool."""

from pathlib import Path
from typing import Literal

from adapt.labeling import cvat, fiftyone
from adapt.labeling.pictures import open_batch, pictures
from adapt.labeling.pool import Pool
from adapt.utils.console import say
from serve.errors import InputError
from serve.utils.files import scratch

WRITERS = {"cvat": cvat.write, "fiftyone": fiftyone.write}


def export(pool: Pool, format: Literal["cvat", "fiftyone"], folder: Path | None) -> None:
    batch = open_batch(pool)
    number = max(request.round for request in batch)  # A repeated question keeps its earlier round.
    folder = folder or pool.workspace / f"reports/{format}-round-{number}"
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is there already; delete it, or name another --output")
    with scratch(folder.parent) as staging:
        WRITERS[format](staging, pictures(batch, pool), pool.answers)
        staging.replace(folder)
    say(f"Wrote round {number}'s open questions to {folder}.")

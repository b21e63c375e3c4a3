"""The open part of the batch, as pictures that any labeling tool can show."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from adapt.data.thumbnails import picture
from adapt.labeling.pool import Pool
from adapt.utils.console import progress, warn
from adapt.workspace import layout
from adapt.workspace.batch_file import shown_guess
from adapt.workspace.batch_log import log_questions
from adapt.workspace.run_record import Request
from serve.errors import InputError

LONGEST_SIDE = 1280


class Picture(NamedTuple):
    request: Request
    uri: str
    jpeg: bytes


def open_batch(pool: Pool) -> list[Request]:
    """The questions that labels.csv does not answer yet, best first. They are logged as sent."""
    record = pool.workspace.run_record()
    if pool.target.kind != "images":
        raise InputError(
            f"the target holds features, so there are no images to show; fill in {layout.TO_LABEL}"
        )
    answered = {sha256 for sha256, label in pool.labels().items() if not label.newer_classes}
    batch = [request for request in record.batch if request.sha256 not in answered]
    if not batch:
        raise InputError("no question is waiting for an answer; `acclimate status` says what is next")
    log_questions(pool.workspace, batch, pool.classes)
    return batch


def pictures(batch: Sequence[Request], pool: Pool) -> Iterator[Picture]:
    """Upright JPEG copies, since browsers cannot show HEIC or TIFF."""
    for request in progress(batch, "Preparing images", len(batch)):
        example = pool.find(request.id, request.sha256)
        if shown := picture(pool.target, example.id if example else request.id, request.sha256, LONGEST_SIDE):
            yield Picture(request, shown.uri, shown.jpeg)
        else:
            warn(f"left out {request.id!r}, which has moved or changed; `dvc repro` renews the batch")


def file_name(request: Request, rank: int) -> str:
    """It sorts in the batch's order, and names the picture wherever a tool moves it.

    Ids would not do: CVAT and FiftyOne both take `a.jpg` and `a.png` for one image.
    """
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePosixPath(request.id).stem)[:40]
    return f"{rank:05}-{stem}-{request.sha256[:16]}.jpg"


def digest_in_name(name: str) -> str:
    """The start of the sha256 in a name that `file_name` gave, even if a tool has numbered it since."""
    found = re.search(r"[0-9]{5}-\w*-([0-9a-f]{16})[^/\\]*$", name)
    return found[1] if found else ""


def attributes(request: Request) -> dict[str, str | int | float]:
    """What a tool shows beside the picture, and may sort by."""
    facts: dict[str, str | int | float] = {
        "acclimate_id": request.id,
        "round": request.round,
        "kind": request.kind,
        "sha256": request.sha256,
    }
    return facts | shown_guess(request)

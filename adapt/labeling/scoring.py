"""Scoring a folder in chunks, and selecting over all of it as one query would."""

import base64
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt.data.folders import find_images
from adapt.data.tables import write_table
from adapt.labeling.query_client import Outcome, QueryClient
from adapt.utils.console import progress, say, warn
from adapt.utils.names import UNKNOWN_NAME, encodable, first_few
from serve.errors import InputError
from serve.handlers.schemas import MAX_ITEMS, MAX_REQUEST_BYTES, FailedItem
from serve.inference.selection import select_batch
from serve.utils.files import file_digest

COLUMNS = ("id", "label", "rank", "guess", "known_score", "query_score", "error", "sha256")
"""`label` stays empty, so that the table can be filled in and imported."""

CHUNK_IMAGES = 64
CHUNK_BYTES = 16 * 2**20
MAX_FILE_BYTES = MAX_REQUEST_BYTES * 3 // 4 - 1024
"""Base64 takes four bytes for three."""


class _Scores(NamedTuple):
    guess: str = ""
    known_score: np.float32 | None = None
    query_score: np.float32 | None = None
    error: str = ""


def score_folder(folder: Path, client: QueryClient, select: int, output: Path | None) -> None:
    """Write a row for every image: the selected ones first, best first, and the rest by name."""
    if select > MAX_ITEMS:
        raise InputError(f"--select {select} is over the limit of {MAX_ITEMS:,}; pick in several rounds")
    if not folder.is_dir() or not (files := find_images(folder)):
        raise InputError(f"{folder} is not a folder with images in it; check the path")
    ids = [encodable(file.relative_to(folder).as_posix()) for file in files]
    scores, picks = _score_and_select(progress(_outcomes(files, client), "Scoring", len(files)), select)
    failed = [name for name, one in zip(ids, scores, strict=True) if one.error]
    if len(failed) == len(ids):
        raise InputError(f"no image could be scored. {ids[0]!r}: {scores[0].error}")
    ranks = {row: rank for rank, row in enumerate(picks, 1)}
    order = [*picks, *(row for row in range(len(ids)) if row not in ranks)]
    rows = ((ids[row], "", ranks.get(row), *scores[row], _digest(files[row])) for row in order)
    write_table(output, COLUMNS, rows)
    if failed:
        warn(f"{len(failed)} of {len(ids)} got no score; see the error column of {first_few(failed)}")
    say(f"Selected {len(picks)} of {len(ids)} with model {client.model_version}.")


def _digest(file: Path) -> str:
    """It keeps an imported answer from landing on another picture of the same name."""
    try:
        return file_digest(file)
    except OSError:
        return ""


def _score_and_select(outcomes: Iterable[Outcome], select: int) -> tuple[list[_Scores], list[int]]:
    scores: list[_Scores] = []
    first_rows: dict[str, int] = {}
    # Embeddings wait on disk, where selection reads only those of its candidates.
    with tempfile.TemporaryFile() as store:
        for row, item in enumerate(outcomes):
            if isinstance(item, FailedItem):
                scores.append(_Scores(error=item.error))
                continue
            guess = UNKNOWN_NAME if item.label is None else item.label
            scores.append(_Scores(guess, np.float32(item.known_score), np.float32(item.query_score)))
            if select and first_rows.setdefault(item.content, row) == row:
                store.write(base64.b64decode(item.embedding))
        if not (rows := list(first_rows.values())):
            return scores, []
        store.flush()
        embedding = np.memmap(store, "<f4", "r").reshape(len(rows), -1)
        query_score = np.array([scores[row].query_score for row in rows], np.float32)
        return scores, [rows[pick] for pick in select_batch(embedding, query_score, select)]


def _outcomes(files: Sequence[Path], client: QueryClient) -> Iterator[Outcome]:
    for chunk in _chunks(map(_encode, files)):
        images = [image for image in chunk if isinstance(image, str)]
        scored = iter(client.score(images) if images else ())
        yield from (next(scored) if isinstance(image, str) else image for image in chunk)


def _chunks(images: Iterable[str | FailedItem]) -> Iterator[list[str | FailedItem]]:
    chunk: list[str | FailedItem] = []
    total = 0
    for image in images:
        size = len(image) if isinstance(image, str) else 0
        if chunk and (len(chunk) == CHUNK_IMAGES or total + size > CHUNK_BYTES):
            yield chunk
            chunk, total = [], 0
        chunk.append(image)
        total += size
    yield chunk


def _encode(file: Path) -> str | FailedItem:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            return FailedItem(id=None, error="the file is larger than the server accepts")
        return base64.b64encode(file.read_bytes()).decode()
    except OSError as error:
        return FailedItem(id=None, error=f"the file cannot be opened ({error.strerror})")

"""Reads and decodes images in parallel, for training.

Threads do it: storage and Pillow's decoders release the GIL, and threads need no shared memory and die with
their process. They draw no random numbers, so their count cannot change a model.
"""

import functools
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from serve.errors import InputError
from serve.inference.images import UnreadableImage, decode

THREADS = 16
BYTES_KEPT = 2**29
BYTES_AN_ENTRY = 2048
"""What a kept image takes beside its pixels."""


class Loader:
    """It keeps the images that were used last, so a small data set is decoded once."""

    def __init__(self, files: Sequence[Path], largest_side: int) -> None:
        threads = ThreadPoolExecutor(THREADS)

        @functools.lru_cache(BYTES_KEPT // (3 * largest_side**2 + BYTES_AN_ENTRY))
        def request(row: int, side: int) -> Future[Tensor]:
            return threads.submit(_read, files[row], side)

        self._request = request

    def request(self, rows: Iterable[int], side: int) -> list[Future[Tensor]]:
        """Each row as 3 × `side` × `side` bytes. It does not wait."""
        return [self._request(row, side) for row in rows]


def _read(file: Path, side: int) -> Tensor:
    try:
        return torch.from_numpy(np.array(decode(file.read_bytes(), side))).permute(2, 0, 1)
    except (UnreadableImage, OSError) as error:
        raise InputError(f"cannot read {file} any more ({error}); run `dvc repro` again") from None

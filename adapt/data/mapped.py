"""A pool's features that stay on disk until some of them are needed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from adapt.data.samples import Features


class MappedFeatures(Features):
    """The `rows` of a memory-mapped array. A sample of them costs no more memory than its own size."""

    def __init__(self, array: NDArray[np.float32], rows: Sequence[int], device: torch.device) -> None:
        self._array, self._rows, self._device = array, np.asarray(rows), device

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, rows: Tensor) -> "MappedFeatures":
        return MappedFeatures(self._array, self._rows[rows.cpu().numpy()].tolist(), self._device)

    @cached_property
    def vectors(self) -> Tensor:  # type: ignore[override]
        return torch.from_numpy(self._array[self._rows]).to(self._device)

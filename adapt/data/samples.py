"""Examples as a method sees them: rows by number, with no names, paths or labels."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from serve.images import decode

View = Literal["plain", "weak", "strong"]

CROP_MARGIN = 256 / 224
DECODED_BYTES_KEPT = 2**29
FEATURE_DROPOUT = 0.3


class Samples(Protocol):
    def __len__(self) -> int: ...

    def take(self, rows: Tensor) -> Self:
        """These rows only, numbered anew in the order given."""

    def view(self, rows: Tensor, view: View = "plain") -> Tensor:
        """A float batch for a backbone: `plain` as it is served, `weak` and `strong` randomly augmented."""

    def features(self, backbone: nn.Module) -> Tensor:
        """N×D: every row's plain view through `backbone`, in eval mode and without gradient."""


class Features:
    """N×D vectors. Dropout stands in for the strong view; the weak view is the vector itself."""

    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.vectors[rows])

    def view(self, rows: Tensor, view: View = "plain") -> Tensor:
        batch = self.vectors[rows]
        return nn.functional.dropout(batch, FEATURE_DROPOUT) if view == "strong" else batch

    def features(self, backbone: nn.Module) -> Tensor:
        return self.vectors


class Pixels:
    """Image files, as N×H×W×3 batches. Weak: a random crop and flip. Strong: RandAugment on top."""

    def __init__(self, files: Sequence[Path], size: int, flip: bool, device: torch.device) -> None:
        from torchvision.transforms import v2

        self._files = files
        self._size = size
        self._flip = flip
        self._device = device
        weak = [v2.RandomCrop(size), *([v2.RandomHorizontalFlip()] if flip else [])]
        self._augment = {"weak": v2.Compose(weak), "strong": v2.Compose([*weak, v2.RandAugment()])}
        self._decode = functools.lru_cache(DECODED_BYTES_KEPT // (3 * size**2))(self._read)

    def __len__(self) -> int:
        return len(self._files)

    def take(self, rows: Tensor) -> Self:
        return type(self)([self._files[row] for row in rows.tolist()], self._size, self._flip, self._device)

    def view(self, rows: Tensor, view: View = "plain") -> Tensor:
        if view == "plain":
            images = [self._decode(row, self._size) for row in rows.tolist()]
        else:
            side = math.ceil(self._size * CROP_MARGIN)
            images = [self._augment[view](self._decode(row, side)) for row in rows.tolist()]
        batch = torch.stack(images) if images else torch.empty(0, 3, self._size, self._size)
        return batch.to(self._device).permute(0, 2, 3, 1).float()

    @torch.no_grad()
    def features(self, backbone: nn.Module) -> Tensor:
        training = backbone.training
        backbone.eval()
        batches = torch.arange(len(self)).split(math.ceil(32 * 224**2 / max(self._size, 64) ** 2))
        vectors = torch.cat([backbone(self.view(rows)) for rows in batches])
        backbone.train(training)
        return vectors

    def _read(self, row: int, side: int) -> Tensor:
        return torch.from_numpy(np.array(decode(self._files[row].read_bytes(), side))).permute(2, 0, 1)

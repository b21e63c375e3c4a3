"""Examples as a method sees them: rows by number, with no names, paths or labels."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, Self

import torch
from torch import Tensor, nn

from adapt.data.loader import Loader

View = Literal["plain", "weak", "strong"]

CROP_MARGIN = 256 / 224
FEATURE_DROPOUT = 0.3


class Samples(Protocol):
    def __len__(self) -> int: ...

    def take(self, rows: Tensor) -> Self:
        """These rows only, numbered anew in the order given."""

    def view(self, rows: Tensor, view: View = "plain") -> Tensor:
        """A float batch for a backbone: `plain` as it is served, `weak` and `strong` randomly augmented."""

    def read_ahead(self, rows: Tensor) -> None:
        """A hint that augmented views of `rows` will be asked for soon."""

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

    def read_ahead(self, rows: Tensor) -> None:
        pass

    def features(self, backbone: nn.Module) -> Tensor:
        return self.vectors


class Pixels:
    """Image files, as N×H×W×3 batches. Weak: a random crop and flip. Strong: RandAugment on top."""

    def __init__(self, files: Sequence[Path], size: int, flip: bool, device: torch.device) -> None:
        from torchvision.transforms import v2

        self._files = files
        self._size = size
        self._size_to_crop = math.ceil(size * CROP_MARGIN)
        self._flip = flip
        self._device = device
        weak = [v2.RandomCrop(size), *([v2.RandomHorizontalFlip()] if flip else [])]
        self._augment = {"weak": v2.Compose(weak), "strong": v2.Compose([*weak, v2.RandAugment()])}
        self._loader = Loader(files, self._size_to_crop)

    def __len__(self) -> int:
        return len(self._files)

    def take(self, rows: Tensor) -> Self:
        return type(self)([self._files[row] for row in rows.tolist()], self._size, self._flip, self._device)

    def view(self, rows: Tensor, view: View = "plain") -> Tensor:
        requests = self._loader.request(rows.tolist(), self._size if view == "plain" else self._size_to_crop)
        images = [image.result().to(self._device, non_blocking=True) for image in requests]
        if view != "plain":
            # In this thread and in order, so that the seed alone decides what each image gets.
            images = [self._augment[view](image) for image in images]
        batch = torch.stack(images) if images else torch.empty(0, 3, self._size, self._size)
        return batch.to(self._device).permute(0, 2, 3, 1).float()

    def read_ahead(self, rows: Tensor) -> None:
        self._loader.request(rows.tolist(), self._size_to_crop)

    @torch.no_grad()
    def features(self, backbone: nn.Module) -> Tensor:
        training = backbone.training
        backbone.eval()
        batches = torch.arange(len(self)).split(math.ceil(32 * 224**2 / max(self._size, 64) ** 2))
        vectors = []
        for rows, following in zip(batches, [*batches[1:], batches[0][:0]], strict=True):
            inputs = self.view(rows)
            self._loader.request(following.tolist(), self._size)
            vectors.append(backbone(inputs))
        backbone.train(training)
        return torch.cat(vectors)

"""What the class names say, with a backbone that reads text."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

AGREEMENT = (0.05, 0.15)
"""The names' mean cosine to their source classes: too low for codes such as c017, and high enough."""
NAME_IMAGES = 3
CORE_IMAGES = 5
"""A class's direction weighs its name, and the images most like it, as this many images."""


def agreement(names: Tensor, offsets: Tensor) -> Tensor:
    """The mean cosine between the source's classes and their names, each less their mean."""
    seen = offsets.any(dim=1)
    return torch.cosine_similarity(names[seen] - names[seen].mean(dim=0), offsets[seen]).mean()


def directions_of(names: Tensor, unit: Tensor, centre: Tensor) -> Tensor:
    """K×D: where each class lies from the `centre`, by its name and the pool's images that are most like it.

    Texts lie far from all images, so a name alone makes a poor class mean.
    """
    logits = unit @ names.T
    cores = (logits.log_softmax(dim=1) + logits / 2).softmax(dim=0).T @ normalize(unit - centre, dim=1)
    images = logits.softmax(dim=1).sum(dim=0).clamp_max(CORE_IMAGES).unsqueeze(1)
    return normalize(images * cores + NAME_IMAGES * normalize(names, dim=1), dim=1)

"""The head as it is exported: with the outputs that only production needs."""

from collections import namedtuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.models.network import Head, Outputs

MAX_LANDMARKS = 512

ServedOutputs = namedtuple("ServedOutputs", [*Outputs._fields, "review", "familiarity"])  # type: ignore[misc]


class Familiarity(nn.Module):
    """The cosine to the nearest of some pool examples, the landmarks, about their mean.

    Nothing in it is fitted to the other pool examples, so those score as new ones of their kind will.
    """

    centre: Tensor
    landmarks: Tensor

    def __init__(self, pool: Tensor) -> None:
        """`pool` is in random order. Its first `len(landmarks)` rows are taken, which are at most half."""
        super().__init__()
        unit = normalize(pool[: min(MAX_LANDMARKS, (len(pool) + 1) // 2)], dim=1)
        self.centre = nn.Buffer(unit.mean(dim=0))
        self.landmarks = nn.Buffer(normalize(unit - self.centre, dim=1, eps=1e-3))

    def forward(self, features: Tensor) -> Tensor:
        centred = normalize(normalize(features, dim=1) - self.centre, dim=1, eps=1e-3)
        return torch.amax(centred @ self.landmarks.T, dim=1)


class ServedHead(nn.Module):
    def __init__(self, head: Head, review_below: float, familiarity: Familiarity) -> None:
        super().__init__()
        self.head, self.review_below, self.familiarity = head, review_below, familiarity
        self.eval()

    def forward(self, features: Tensor) -> ServedOutputs:
        outputs: Outputs = self.head(features)
        return ServedOutputs._make(
            [*outputs, outputs.certainty < self.review_below, self.familiarity(features)]
        )

"""The part of `auto` that is exported: a new image takes the beliefs of the pool's images that it is near."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.methods.auto.beliefs import SHARPNESS, Beliefs, chance
from adapt.methods.auto.graph import BLOCK
from adapt.methods.auto.space import Space
from adapt.models.network import Evidence, margin

TEMPERATURES = (0.025, 0.05, 0.1)
NOVEL_SHARE = 0.015
NOVEL_SOFTNESS = 0.02
SAME_IMAGE = 0.9999


def _cosines(points: Tensor, anchors: Tensor, as_new: bool) -> Tensor:
    """With `as_new`, a point of the pool does not find itself, and is scored as a new image would be."""
    cosines = points @ anchors.T
    return cosines.masked_fill(cosines > SAME_IMAGE, -1) if as_new else cosines


class Novelty(nn.Module):
    """The probability that an image is unlike the pool's known ones, of which NOVEL_SHARE would pass 0.5.

    It works before the space's projection, which fits the pool's images better than it fits new ones.
    """

    known: Tensor
    prototypes: Tensor

    def __init__(self, known: Tensor, shares: Tensor) -> None:
        super().__init__()
        self.known = nn.Buffer(known)
        self.prototypes = nn.Buffer(normalize(shares.T @ known, dim=1))
        usual = torch.cat([self.familiarity(block, as_new=True) for block in known.split(BLOCK)])
        # A new image falls below the r-th lowest of n others with probability r / (n + 1).
        self.cut = float(usual.quantile((NOVEL_SHARE * (len(known) + 1) - 1) / (len(known) - 1)))

    @staticmethod
    def can_fit(count: int) -> bool:
        return NOVEL_SHARE * (count + 1) >= 1

    def familiarity(self, centred: Tensor, as_new: bool) -> Tensor:
        """The mean of the cosines to the nearest known image and to the nearest class."""
        nearest = torch.amax(_cosines(centred, self.known, as_new), dim=1)
        return (nearest + torch.amax(centred @ self.prototypes.T, dim=1)) / 2

    def forward(self, centred: Tensor, as_new: bool) -> Tensor:
        return ((self.cut - self.familiarity(centred, as_new)) / NOVEL_SOFTNESS).sigmoid()


class Classifier(nn.Module):
    """Each head is a vote of the anchors, weighted by softmax(cos / its temperature).

    The anchors are the pool's `points`, and the source's `directions` for the classes that the pool lacks.
    """

    anchors: Tensor
    votes: Tensor

    def __init__(
        self, space: Space, points: Tensor, beliefs: Beliefs, directions: Tensor, novelty: Novelty | None
    ) -> None:
        super().__init__()
        self.space, self.novelty = space, novelty
        own_class = torch.eye(len(directions), len(directions) + 1, device=points.device)
        self.anchors = nn.Buffer(torch.cat([points, directions]))
        self.votes = nn.Buffer(torch.cat([torch.cat(beliefs, dim=1), own_class]))

    def forward(self, features: Tensor, as_new: bool = False) -> Evidence:
        centred = self.space.centred(features)
        embedding = self.space(centred)
        cosines = _cosines(embedding, self.anchors, as_new)
        votes = torch.stack([(cosines / scale).softmax(dim=1) @ self.votes for scale in TEMPERATURES], dim=1)
        logits, unknown = SHARPNESS * votes[:, :, :-1], chance(votes[:, :, -1].mean(dim=1))
        if self.novelty is not None:
            unknown = unknown.maximum(self.novelty(centred, as_new))
        probabilities = logits.mean(dim=1).softmax(dim=1)
        outcomes = torch.cat([probabilities * (1 - unknown).unsqueeze(1), unknown.unsqueeze(1)], dim=1)
        return Evidence(probabilities, logits.softmax(dim=2), unknown, 1 - margin(outcomes), embedding)

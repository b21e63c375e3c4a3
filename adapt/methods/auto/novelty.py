"""Which new images are unlike anything known, for the unknown classes that the pool never held."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.methods.auto.graph import BLOCK, cosines_to

NOVEL_SHARE = 0.015
SOFTNESS = 0.02
FEWEST_KNOWN = 5
TAIL = 2.0
"""In standard deviations. A few images often lack whole classes, so the tail is long."""
RARE_COUNT, RARE_SIZE = 3, 0.25
"""A class is rare with fewer images than that count, or than that share of the mean class."""
RARE_LOSS = 0.1


def low_cut(values: Tensor, share: float) -> float:
    """The value that a new draw falls below with probability `share`.

    It falls below the r-th lowest of n others with probability r / (n + 1). Where that asks for r < 1,
    the tail below the lowest is taken to be exponential.
    """
    rank = share * (len(values) + 1)
    if rank >= 1:
        return float(values.quantile((rank - 1) / (len(values) - 1)))
    return float(values.min() + TAIL * values.std() * math.log(rank))


class Novelty(nn.Module):
    """The probability that an image is unlike the pool's known ones, of which NOVEL_SHARE would pass 0.5.

    The pool cannot vouch for a class that is rare in it, so an image is also familiar if it is as near to
    such a class's source direction as the known images are to theirs.

    It works before the space's projection, which fits the pool's images better than it fits new ones.
    """

    known: Tensor
    prototypes: Tensor
    rare: Tensor

    def __init__(self, known: Tensor, shares: Tensor, directions: Tensor) -> None:
        super().__init__()
        self.known = nn.Buffer(known)
        self.prototypes = nn.Buffer(normalize(shares.T @ known, dim=1))
        usual = torch.cat([self.familiarity(block, as_new=True) for block in known.split(BLOCK)])
        self.cut = low_cut(usual, NOVEL_SHARE)
        sizes = shares.argmax(dim=1).bincount(minlength=len(directions))
        rare = sizes < max(RARE_COUNT, RARE_SIZE * len(known) / len(directions))
        self.rare = nn.Buffer(directions[rare & directions.any(dim=1)])
        self.rare_cut = low_cut((known @ directions.T).amax(dim=1), RARE_LOSS)

    @staticmethod
    def can_fit(count: int) -> bool:
        return count >= FEWEST_KNOWN

    def familiarity(self, centred: Tensor, as_new: bool) -> Tensor:
        """The mean of the cosines to the nearest known image and to the nearest class."""
        nearest = torch.amax(cosines_to(centred, self.known, as_new), dim=1)
        return (nearest + torch.amax(centred @ self.prototypes.T, dim=1)) / 2

    def forward(self, centred: Tensor, as_new: bool) -> Tensor:
        shortfall = self.cut - self.familiarity(centred, as_new)
        if len(self.rare):
            shortfall = shortfall.minimum(self.rare_cut - torch.amax(centred @ self.rare.T, dim=1))
        return (shortfall / SOFTNESS).sigmoid()

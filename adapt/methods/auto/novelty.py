"""Which new images are unlike anything known, for the unknown classes that the pool never held."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.methods.auto.graph import BLOCK, products

SOFTNESS = 0.02
SAME_IMAGE = 0.95
"""Below 1, so that it takes in a re-saved copy, or the next frame of a burst."""
FEWEST = 5
"""A pool with fewer known images says nothing of what is novel."""
RARE_SIZE = 0.25
"""As a share of the mean class. A class with fewer than FEWEST images is rare too."""
RARE_LOSS = 0.1


def low_cut(values: Tensor, share: float) -> float:
    """The value that a new draw falls below with probability `share`.

    It falls below the r-th lowest of n others with probability r / (n + 1). Where that asks for r < 1, the
    tail is taken to be exponential, and twice as long as the standard deviation: a few images lack classes.
    """
    rank = share * (len(values) + 1)
    if rank >= 1:
        return float(values.quantile((rank - 1) / (len(values) - 1)))
    return float(values.min() + 2 * values.std() * math.log(rank))


class Novelty(nn.Module):
    """The probability that an image is unlike the pool's known ones, of which a share `loss` passes 0.5.

    The pool cannot vouch for a class that is rare in it, so an image is also familiar if it is as near to
    such a class's source direction as the known images are to theirs.

    It works before the whitening, which fits the pool's images better than it fits new ones.
    """

    known: Tensor
    prototypes: Tensor
    rare: Tensor

    def __init__(
        self, known: Tensor, shares: Tensor, answered: Tensor, directions: Tensor, loss: float
    ) -> None:
        """`known` is a random sample, and sets the cut. The `answered` images are familiar too."""
        super().__init__()
        self.known = nn.Buffer(torch.cat([known, answered]))
        self.prototypes = nn.Buffer(normalize(shares.T @ known, dim=1))
        usual = torch.cat([self.familiarity(block, as_new=True) for block in known[: 2 * BLOCK].split(BLOCK)])
        self.cut = low_cut(usual, loss)
        sizes = shares.argmax(dim=1).bincount(minlength=len(directions))
        rare = sizes < max(FEWEST, RARE_SIZE * len(known) / len(directions))
        self.rare = nn.Buffer(directions[rare & directions.any(dim=1)])
        self.rare_cut = low_cut((known @ directions.T).amax(dim=1), RARE_LOSS)

    def familiarity(self, centred: Tensor, as_new: bool) -> Tensor:
        """The mean of the cosines to the nearest known image and to the nearest class.

        With `as_new`, an image of the pool finds neither itself nor a copy.
        """
        cosines = products(centred, self.known)
        nearest = torch.amax(cosines.masked_fill(cosines > SAME_IMAGE, -1) if as_new else cosines, dim=1)
        return (nearest + torch.amax(centred @ self.prototypes.T, dim=1)) / 2

    def forward(self, centred: Tensor, as_new: bool) -> Tensor:
        shortfall = self.cut - self.familiarity(centred, as_new)
        if len(self.rare):
            shortfall = shortfall.minimum(self.rare_cut - torch.amax(centred @ self.rare.T, dim=1))
        return (shortfall / SOFTNESS).sigmoid()

"""How far recent inputs lie from the pool that the model was adapted on. It is the larger of two signs.

    shift = ‖E[new] − E[pool]‖² / Var[pool]

on embeddings of unit length: the squared maximum mean discrepancy with a linear kernel. It sees another
domain, or another mix of classes.

    strangeness = ½ − E[F(familiarity of new)]

where F is the distribution function of the pool's own familiarity. It sees inputs that have no close match in
the pool, even where their mean is the pool's. Certainty would not do, since a pool example finds itself among
`auto`'s anchors, and so is surer than a new one of its kind.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from serve.inference.vectors import unit_length

MEMORY = 200
"""An input's weight falls to 1/e after this many more."""
ALARM = 0.01
LEAST_VARIANCE = 1e-6
QUANTILES = 100
DEVIATIONS = 2.5
"""Of strangeness, which chance may explain."""


class Reference(BaseModel, frozen=True):
    """All that the drift signal needs of the pool."""

    mean: tuple[float, ...]
    variance: float = Field(gt=0)
    """The mean squared distance from `mean`."""
    count: int = Field(gt=0)
    familiarity: tuple[float, ...] = ()
    """Its quantiles, on pool examples that are not among the model's landmarks."""
    held_out: int = 0
    """How many those are."""

    @classmethod
    def of(cls, embedding: NDArray[np.float32], familiarity: NDArray[np.float32] | None = None) -> Self:
        """From the model's outputs on a random sample of the pool."""
        points = unit_length(embedding.astype(float))
        held_out = np.empty(0) if familiarity is None else familiarity.astype(float)
        levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
        return cls(
            mean=points.mean(axis=0).round(6).tolist(),
            variance=max(points.var(axis=0).sum(), LEAST_VARIANCE),
            count=len(points),
            familiarity=np.quantile(held_out, levels).round(6).tolist() if len(held_out) else (),
            held_out=len(held_out),
        )


class Drift:
    """A moving estimate. It starts at 0, and nears the true value after a few times MEMORY inputs."""

    def __init__(self, pool: Reference) -> None:
        self._pool = pool
        self._centre, self._quantiles = np.array(pool.mean), np.array(pool.familiarity)
        self._shift = np.zeros_like(self._centre)
        self._noise = self._strangeness = 0.0

    def add(self, embedding: NDArray[np.float32], familiarity: float | None) -> None:
        keep, step = 1 - 1 / MEMORY, (unit_length(embedding.astype(float)) - self._centre) / MEMORY
        self._shift = keep * self._shift + step
        self._noise = keep**2 * self._noise + step @ step
        if familiarity is not None and self._pool.held_out:
            # A tie counts half, so that a pool of near-copies does not make its own kind look strange.
            rank = (np.sign(np.round(familiarity - self._quantiles, 4)).mean() + 1) / 2
            self._strangeness = keep * self._strangeness + (0.5 - rank) / MEMORY

    @property
    def value(self) -> float:
        # Subtract what chance adds: each new input's own square, and the pool's standard error.
        shift = (self._shift @ self._shift - self._noise) / self._pool.variance - 1 / self._pool.count
        # A rank has the variance 1/12.
        deviation = np.sqrt((1 / (2 * MEMORY) + 1 / max(self._pool.held_out, 1)) / 12)
        return float(max(0.0, shift, self._strangeness - DEVIATIONS * deviation))

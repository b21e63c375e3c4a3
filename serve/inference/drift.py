"""How far recent inputs lie from the pool that the model was adapted on.

    drift = ‖E[new] − E[pool]‖² / Var[pool]

on embeddings of unit length: the squared maximum mean discrepancy with a linear kernel, in units of the
pool's own spread. Scores would not do, since a pool image finds itself among `auto`'s anchors.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

MEMORY = 200
"""An input's weight falls to 1/e after this many more."""
LEAST_VARIANCE = 1e-6


class Reference(BaseModel, frozen=True):
    """All that the drift signal needs of the pool."""

    mean: tuple[float, ...]
    variance: float = Field(gt=0)
    """The mean squared distance from `mean`."""
    count: int = Field(gt=0)

    @classmethod
    def of(cls, embedding: NDArray[np.float32]) -> Self:
        """From the model's N×E `embedding` output on a random sample of the pool."""
        points = _unit(embedding)
        variance = max(points.var(axis=0).sum(), LEAST_VARIANCE)
        return cls(mean=points.mean(axis=0).round(6).tolist(), variance=variance, count=len(points))


class Drift:
    """A moving estimate. It starts at 0, and nears the true value after a few times MEMORY inputs."""

    def __init__(self, pool: Reference) -> None:
        self._pool = pool
        self._centre = np.array(pool.mean)
        self._shift = np.zeros_like(self._centre)
        self._noise = 0.0

    def add(self, embedding: NDArray[np.float32]) -> None:
        """Take in N×E more."""
        keep = 1 - 1 / MEMORY
        for step in (_unit(embedding) - self._centre) / MEMORY:
            self._shift = keep * self._shift + step
            self._noise = keep**2 * self._noise + step @ step

    @property
    def value(self) -> float:
        # Subtract what chance adds: each new input's own square, and the pool's standard error.
        squared = self._shift @ self._shift - self._noise
        return max(0.0, float(squared / self._pool.variance - 1 / self._pool.count))


def _unit(embedding: NDArray[np.float32]) -> NDArray[np.float64]:
    points = embedding.astype(np.float64)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)

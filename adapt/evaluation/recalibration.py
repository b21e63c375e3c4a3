"""What an audit says about the meaning of a model's certainty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.floating[Any]]

LEAST_DOUBT = 0.005
"""No answer is taken to be surer than this allows, since the audit's own answers can be wrong."""
SHIFT_DEVIATION = 1.2
SLOPE, SLOPE_DEVIATION = 0.8, 0.3

_SHIFTS, _SLOPES = (
    grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(-7, 7, 281), np.linspace(0, 2, 21))
)


def _logits(certainty: Numbers) -> Numbers:
    clipped = certainty.astype(np.float64).clip(LEAST_DOUBT, 1 - LEAST_DOUBT)
    return _SHIFTS + _SLOPES * np.log(clipped / (1 - clipped))


class Recalibration:
    """The posterior of a and b in P(right | c) = σ(a + b·logit c) (Platt, 1999), on a grid.

    The prior is normal. It expects a certainty that ranks well, and may be far too high or too low.
    """

    def __init__(self, certainty: Numbers, right: NDArray[np.bool_]) -> None:
        logs = -((_SHIFTS / SHIFT_DEVIATION) ** 2 + ((_SLOPES - SLOPE) / SLOPE_DEVIATION) ** 2)[:, 0] / 2
        for start in range(0, len(right), 256):
            part = slice(start, start + 256)
            logs -= np.logaddexp(0, _logits(certainty[part]) * np.where(right[part], -1, 1)).sum(axis=1)
        weights = np.exp(logs - logs.max())
        self._weights = weights / weights.sum()

    def chances(self, certainty: Numbers) -> Numbers:
        """Of being right, for each certainty."""
        return self._weights @ (1 / (1 + np.exp(-_logits(certainty))))

    def accuracy(self, strata: Numbers, levels: list[float]) -> Numbers:
        """Quantiles of the mean chance of being right, over equally large `strata` of certainty."""
        means = (1 / (1 + np.exp(-_logits(strata)))).mean(axis=1)
        order = np.argsort(means)
        return means[order][np.searchsorted(self._weights[order].cumsum(), levels)]

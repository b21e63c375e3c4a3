"""How good a model is when there is no truth: its accuracy on a random audit."""

from typing import NamedTuple

from scipy.stats import binomtest

CONFIDENCE = 0.9


class Estimate(NamedTuple):
    """In percent, with the ends of a 90% interval."""

    accuracy: float
    low: float
    high: float


def audit_estimate(right: int, audited: int) -> Estimate:
    """The share of right answers, with Clopper and Pearson's interval.

    Wilson's is narrower, and misses too often where a small audit meets an accuracy near 100%.
    """
    interval = binomtest(right, audited).proportion_ci(CONFIDENCE, method="exact")
    return Estimate(100 * right / audited, 100 * float(interval.low), 100 * float(interval.high))

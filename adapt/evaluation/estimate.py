"""How good a model is when there is no truth: its accuracy on a random audit."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adapt.evaluation.recalibration import Numbers, Recalibration

CONFIDENCE = 0.9


class Estimate(NamedTuple):
    """In percent, with the ends of a 90% interval."""

    accuracy: float
    low: float
    high: float


def stratified_estimate(certainty: Numbers, right: NDArray[np.bool_], strata: Numbers) -> Estimate:
    """The share of right answers, with the credible interval of the pool's accuracy, widened to hold it.

    The audit tells what each certainty is worth, and the pool how common it is. So it does not matter
    whether the audit happened to draw many hard examples or few.
    """
    tail, share = (1 - CONFIDENCE) / 2, float(right.mean())
    low, high = Recalibration(certainty, right).accuracy(strata, [tail, 1 - tail]).tolist()
    return Estimate(100 * share, 100 * min(low, share), 100 * max(high, share))


def audit_estimate(right: int, audited: int, unanswered: int = 0) -> Estimate:
    """The share of right answers, with Clopper and Pearson's interval.

    Wilson's is narrower, and misses too often where a small audit meets an accuracy near 100%.
    The sample's `unanswered` examples count as wrong at the low end, and as right at the high end.
    """
    size = audited + unanswered
    return Estimate(
        100 * right / audited, 100 * _low_end(right, size), 100 * (1 - _low_end(audited - right, size))
    )


def binomial_tail(successes: int, trials: int, chance: float) -> float:
    """P(X ≥ k) = Σ_{i ≥ k} C(n, i) pⁱ (1 − p)ⁿ⁻ⁱ. scipy.stats has it, and takes a second to import."""
    counts = np.arange(trials + 1)
    log_factorials = np.log(np.maximum(counts, 1)).cumsum()
    log_choices = log_factorials[-1] - log_factorials - log_factorials[::-1]
    terms = log_choices + counts * math.log(chance) + counts[::-1] * math.log1p(-chance)
    return float(np.exp(terms[successes:]).sum())


def _low_end(successes: int, trials: int) -> float:
    """The chance at which so many successes or more have a probability of 5%, by bisection."""
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        is_too_low = binomial_tail(successes, trials, middle) < (1 - CONFIDENCE) / 2
        low, high = (middle, high) if is_too_low else (low, middle)
    return low

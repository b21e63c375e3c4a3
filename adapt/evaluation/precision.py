"""The certainty below which answers go to a person, so that the others keep a promised precision.

This is Learn then Test (Angelopoulos et al., 2021) with binomial tests in a fixed sequence.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from adapt.evaluation.estimate import binomial_tail
from adapt.evaluation.recalibration import Numbers, Recalibration

RISK = 0.05
"""Of a cut with too low a precision. The promise allows twice this, since new images are harder."""
REVIEW_ALL = 2.0
LARGEST_AUDIT = 2000
CURVE_POINTS = 25


def is_certified(accepted: int, errors: int, precision: float) -> bool:
    """Whether P(Binomial(accepted, precision) ≥ accepted − errors) ≤ RISK."""
    return binomial_tail(accepted - errors, accepted, precision) <= RISK


def fewest_answers(precision: float) -> int:
    """The least n with precisionⁿ ≤ RISK."""
    return math.ceil(math.log(RISK) / math.log(precision))


def _sizes(precision: float, most: int) -> Iterator[tuple[int, int]]:
    """For 0, 1, 2, … errors: the fewest accepted answers that certify the precision, and that many errors."""
    size = 0
    for errors in range(most):
        sizes = range(size + 1, most + 1)
        size += 1 + bisect_left(sizes, True, key=lambda count: is_certified(count, errors, precision))
        if size > most:
            return
        yield size, errors


def review_cut(certainty: Numbers, right: NDArray[np.bool_], precision: float) -> float:
    """The lowest cut that the audit certifies, or REVIEW_ALL.

    The sequence starts where the certainties themselves expect a test to pass, so no answer is spent on that.
    """
    ranked, cut = np.sort(certainty.astype(np.float64))[::-1], REVIEW_ALL
    if not (sizes := list(_sizes(precision, len(ranked)))):
        return cut
    doubts = np.cumsum(1 - ranked) / np.arange(1, len(ranked) + 1)
    chances = [
        binomial_tail(size - errors, size, np.clip(0.99 - doubts[size - 1], 0.01, 0.99))
        for size, errors in sizes
    ]
    for size in [*(size for size, _ in sizes[int(np.argmax(chances)) :]), len(ranked)]:
        candidate = ranked[size - 1] - 1e-6  # onnxruntime's last digit may differ.
        accepted = certainty >= candidate
        if not is_certified(int(accepted.sum()), int((~right[accepted]).sum()), precision):
            break
        cut = float(candidate)
    return cut


def audit_needed(
    certainty: Numbers, right: NDArray[np.bool_], strata: Numbers, precision: float
) -> int | None:
    """The size of audit at which a cut is expected to pass. None if no audit up to LARGEST_AUDIT would do."""
    chances = Recalibration(certainty, right).chances(np.sort(strata)[::-1])
    counts = np.arange(1, len(strata) + 1)
    error_rates, shares, needed = np.cumsum(1 - chances) / counts, counts / len(strata), math.inf
    for size, errors in _sizes(precision, LARGEST_AUDIT):
        if size >= needed:
            break
        if (passes := size * error_rates <= errors + 0.5).any():
            needed = min(needed, size / shares[passes].max())
    return math.ceil(needed) if needed <= LARGEST_AUDIT else None


def precision_curve(certainty: Numbers, right: NDArray[np.bool_]) -> list[tuple[float, float]]:
    """Coverage and precision in percent, as ever less certain answers are accepted."""
    hits = right[np.argsort(-certainty, kind="stable")].cumsum()
    sizes = np.unique(np.linspace(0, len(right), CURVE_POINTS + 1).round().astype(int))[1:]
    return [
        (round(100 * size / len(right), 1), round(100 * int(hits[size - 1]) / size, 1))
        for size in sizes.tolist()
    ]

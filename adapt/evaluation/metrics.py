"""Figures of merit. Labels are class indices, and −1 is "unknown"."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CALIBRATION_BINS = 15


def score(predicted: NDArray[Any], truth: NDArray[Any]) -> dict[str, float]:
    """In percent: accuracy; OS* and the known examples rejected; and, where some are unknown, Unk and HOS.

    OS* is the mean accuracy over the known classes that occur, and Unk the recall of "unknown".
    """
    if not len(truth):
        return {}
    right, known = predicted == truth, truth >= 0
    figures = {"accuracy": right.mean()}
    if known.any():
        figures["os_star"] = np.mean([right[truth == label].mean() for label in np.unique(truth[known])])
        figures["known_rejected"] = (predicted[known] < 0).mean()
    if not known.all():
        figures["unk"] = right[~known].mean()
    if known.any() and not known.all():
        figures["hos"] = hos(figures["os_star"], figures["unk"])
    return {name: 100 * float(value) for name, value in figures.items()}


def called_unknown(predicted: NDArray[Any]) -> float:
    """In percent."""
    return round(100 * float((predicted < 0).mean()), 2)


def hos(os_star: float, unk: float) -> float:
    """HOS = 2 · OS* · Unk / (OS* + Unk) (Bucci, Loghmani and Tommasi, ECCV 2020)."""
    return 2 * os_star * unk / (os_star + unk) if os_star + unk else 0.0


def calibration_error(nearest: NDArray[Any], probability: NDArray[Any], truth: NDArray[Any]) -> float:
    """ECE = Σ_b (n_b / n) |accuracy_b − confidence_b| over equal bins (Guo et al., ICML 2017), from 0 to 1.

    `probability` is that of the `nearest` known class, so only the examples of known classes count.
    """
    right, confidence = (nearest == truth)[truth >= 0], probability[truth >= 0]
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, weights=right - confidence)
    return float(np.abs(gaps).sum() / len(right))


def auroc(right: NDArray[np.bool_], certainty: NDArray[Any]) -> float:
    """The chance that a right answer has a higher certainty than a wrong one. A tie counts as half."""
    wrong = np.sort(certainty[~right])
    below, up_to = wrong.searchsorted(certainty[right], "left"), wrong.searchsorted(certainty[right], "right")
    return float((below + up_to).mean() / (2 * len(wrong)))

"""The figures that a table can show, and how each is summed up over tasks and seeds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.float64]
"""Tasks × seeds."""


def spread(values: Grid, digits: int = 1) -> str:
    """The mean over tasks and seeds ± the standard deviation, over seeds, of the mean over tasks."""
    means = values.mean(axis=0)
    return f"{means.mean():.{digits}f}" + (f" ± {means.std(ddof=1):.{digits}f}" if len(means) > 1 else "")


def worst_task(values: Grid) -> str:
    return f"{values.mean(axis=1).min():+z.1f}"


class Figure(NamedTuple):
    title: str
    summary: Callable[[Grid], str] = spread
    meaning: str = ""


FIGURES = {
    "headline": Figure("Accuracy or HOS"),
    "accuracy": Figure("Accuracy"),
    "os_star": Figure("OS\\*"),
    "unk": Figure("Unk"),
    "hos": Figure("HOS"),
    "known_rejected": Figure("Known rejected"),
    "ece": Figure(
        "ECE", lambda values: spread(values, 3), "ECE is the expected calibration error, from 0 to 1."
    ),
    "auroc": Figure("AUROC", lambda values: spread(values, 3)),
    "certainty_ece": Figure("ECE of certainty", lambda values: spread(values, 3)),
    "gap": Figure(
        "Worst gap",
        worst_task,
        "The worst gap is the smallest lead of any task over source-only on the same images.",
    ),
    "coverage": Figure(
        "Coverage",
        lambda values: f"{values.mean():.0f}",
        "Coverage is the share of runs whose 90% audit interval holds the true accuracy.",
    ),
    "width": Figure("Interval width"),
    "seconds": Figure(
        "CPU s a round",
        lambda values: f"{values.mean():.2f}",
        "A round is one fit and one selection; its time depends on the machine.",
    ),
    "labels": Figure("Labels", lambda values: f"{values.mean():.0f}"),
}

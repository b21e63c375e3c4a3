"""The figures that a table can show, and how each is summed up over tasks and seeds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.float64]
"""Tasks × seeds."""


def mean_and_deviation(values: Grid, digits: int = 1) -> str:
    """The mean over tasks and seeds ± the standard deviation, over seeds, of the mean over tasks."""
    means = values.mean(axis=0)
    return f"{means.mean():.{digits}f}" + (f" ± {means.std(ddof=1):.{digits}f}" if len(means) > 1 else "")


class Figure(NamedTuple):
    title: str
    summary: Callable[[Grid], str] = mean_and_deviation


FIGURES = {
    "headline": Figure("Accuracy or HOS"),
    "accuracy": Figure("Accuracy"),
    "os_star": Figure("OS\\*"),
    "unk": Figure("Unk"),
    "hos": Figure("HOS"),
    "known_rejected": Figure("Known rejected"),
    "ece": Figure("ECE", partial(mean_and_deviation, digits=3)),
    "auroc": Figure("AUROC", partial(mean_and_deviation, digits=3)),
    "certainty_ece": Figure("ECE of certainty", partial(mean_and_deviation, digits=3)),
    "gap": Figure("Worst gap", lambda values: f"{values.mean(axis=1).min():+z.1f}"),
    "coverage": Figure("Coverage", lambda values: f"{values.mean():.0f}"),
    "width": Figure("Interval width"),
    "seconds": Figure("CPU s a round", lambda values: f"{values.mean():.2f}"),
    "labels": Figure("Labels", lambda values: f"{values.mean():.0f}"),
}

"""What is measured of one way to serve."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

CLASSES = 31
CLIENTS = 16
LONE_SHARE = 0.4
"""How long the lone client runs, as a share of the time under load."""


class Speed(NamedTuple):
    images_a_second: float
    p50_ms: float
    p99_ms: float

    @classmethod
    def of(cls, latencies: Sequence[float], seconds: float) -> Self:
        """From each image's latency, and the time that all of them took."""
        p50, p99 = 1000 * np.percentile(latencies, [50, 99])
        return cls(len(latencies) / seconds, p50, p99)


class Figures(NamedTuple):
    lone: Speed
    loaded: Speed
    megabytes: float
    ready_seconds: float


class Agreement(NamedTuple):
    """Between answers under load and those that the same images got alone."""

    answers: int
    other_labels: int
    largest_difference: float

"""The check of an int8 backbone: how often an image gets the label that it gets with the fp32 one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from serve.inference.vectors import unit_length

AGREEMENT_FILE = "agreement.npz"
"""Beside an int8 backbone: the `fp32` and the `int8` features of the images that it was checked on."""

LEAST_SHARE = 0.9
MOST_NOISE = 0.25
"""Labels alone would pass any graph where a large shift puts the whole target in one class."""
CLEAR_SHARE, CLEAR_NOISE = 0.85, 0.08

Features = NDArray[np.float32]
Classifier = Callable[[Features], NDArray[Any]]
"""From N×D features to N labels."""


class Agreement(NamedTuple):
    same: int
    images: int
    noise: float
    """The squared distance between an image's two unit-length features, as a share of the variance."""

    @classmethod
    def of(cls, classify: Classifier, fp32: Features, int8: Features) -> Self:
        same = int((classify(fp32) == classify(int8)).sum())
        exact, rounded = unit_length(fp32), unit_length(int8)
        noise = np.square(rounded - exact).mean() / max(exact.var(axis=0).mean(), 1e-12)
        return cls(same, len(fp32), round(float(noise), 4))

    @property
    def is_enough(self) -> bool:
        return self.is_clear or (self.same >= LEAST_SHARE * self.images and self.noise <= MOST_NOISE)

    @property
    def is_clear(self) -> bool:
        """With so little noise, the labels that differ are near ties. A few images show that."""
        return self.same >= CLEAR_SHARE * self.images and self.noise <= CLEAR_NOISE

    def __str__(self) -> str:
        return (
            f"{self.same} of {self.images} target images keep their label in int8. "
            f"Quantisation noise: {self.noise:.0%} (limit {MOST_NOISE:.0%})"
        )


def nearest_class_mean(features: Features, labels: NDArray[Any]) -> Classifier:
    """For when no model has been trained yet."""
    means = unit_length(
        np.stack([unit_length(features[labels == name]).mean(axis=0) for name in np.unique(labels)])
    )
    return lambda rows: (rows @ means.T).argmax(axis=1)

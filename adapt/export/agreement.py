"""The check of an int8 backbone: how often an image gets the label that it gets with the fp32 one."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from adapt.data.domains import Domain, source_classes
from adapt.data.embedding import embed
from adapt.models.source import SourceClassifier
from serve.inference.runtime import open_session

SAMPLE = 256
LEAST_SHARE = 0.9
MOST_NOISE = 0.25
"""Labels alone would pass any graph where a large shift puts the whole target in one class."""

Labeller = Callable[[NDArray[np.float32]], NDArray[Any]]
"""From N×D features to N labels."""


class Agreement(NamedTuple):
    same: int
    images: int
    noise: float
    """The squared distance between an image's two unit-length features, as a share of the variance."""

    @property
    def is_enough(self) -> bool:
        return self.same >= LEAST_SHARE * self.images and self.noise <= MOST_NOISE

    def __str__(self) -> str:
        return (
            f"{self.same} of {self.images} target images keep their label in int8 ({LEAST_SHARE:.0%} must), "
            f"and its noise is {self.noise:.0%} of their variance ({MOST_NOISE:.0%} may be)"
        )


def measure_agreement(label: Labeller, target: Domain, fp32: Path, int8: Path) -> Agreement:
    """On a sample that follows from the images' content alone."""
    sample, exact = embed(target.take(_shuffled(target)[:SAMPLE]), fp32, "cpu")
    _, rough = embed(sample, int8, "cpu")
    same = int((label(exact) == label(rough)).sum())
    exact, rough = normalize(exact), normalize(rough)
    noise = np.square(rough - exact).mean() / max(exact.var(axis=0).mean(), 1e-12)
    return Agreement(same, len(sample), round(float(noise), 4))


def by_nearest_class(source: Domain, graph: Path) -> Labeller:
    """By the mean features of a few images of each class, for when no model has been trained yet."""
    assert source.labels is not None
    each, taken, rows = max(1, SAMPLE // len(source_classes(source))), Counter[str](), []
    for row in _shuffled(source):
        taken[source.labels[row]] += 1
        if taken[source.labels[row]] <= each:
            rows.append(row)
    sample, known = embed(source.take(rows), graph, "cpu")
    labels = np.array(sample.labels)
    means = normalize([normalize(known[labels == name]).mean(axis=0) for name in np.unique(labels)])
    return lambda features: (features @ means.T).argmax(axis=1)


def by_classifier(classifier: SourceClassifier) -> Labeller:
    return lambda features: classifier.head(classifier.embed(torch.from_numpy(features))).argmax(1).numpy()


def by_head(head: onnx.ModelProto) -> Labeller:
    """Unknown counts as a label."""
    session = open_session(head.SerializeToString(), "cpu")
    return lambda features: session.run(["label"], {"features": features})[0]


def _shuffled(domain: Domain) -> list[int]:
    return domain.shuffle(domain.distinct_rows(), seed=0)

"""Any number of feature vectors that vary as real embeddings do: a mixture of clusters for each class."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import cosine_similarity

from adapt.data.rows import Rows

Vectors = NDArray[np.floating[Any]]

CLUSTERS = 8
SHRINKAGE = 0.3
SIZE_SPREAD = 0.7
"""The standard deviation of the logarithm of a class's size, and of a cluster's."""
ROWS_AT_ONCE = 20_000


class Labelled(NamedTuple):
    features: Vectors
    labels: Rows


class Spread(NamedTuple):
    """Offsets that are distributed as some real ones are: with their covariance, and one of their lengths."""

    root: Vectors
    lengths: Vectors

    @classmethod
    def of(cls, offsets: Vectors, everything: Vectors) -> Self:
        """A few offsets span a few directions, so the covariance is shrunk towards that of `everything`."""
        own, usual = (rows.T @ rows / np.square(rows).sum() for rows in (offsets, everything))
        values, vectors = np.linalg.eigh((1 - SHRINKAGE) * own + SHRINKAGE * usual)
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
        return cls(root.astype(np.float32), np.linalg.norm(offsets, axis=1).astype(np.float32))

    def draw(self, count: int, rng: np.random.Generator) -> Vectors:
        offsets = rng.standard_normal((count, len(self.root)), np.float32) @ self.root
        return offsets * (rng.choice(self.lengths, count) / np.linalg.norm(offsets, axis=1))[:, None]


@dataclass(frozen=True)
class Variation:
    """How real embeddings vary, from the domain down to the image."""

    source_mean: Vectors
    target_mean: Vectors
    classes: Spread
    shifts: Spread
    """How each class moves between the domains, beyond their means."""
    clusters: Spread
    images: Spread
    typicality: Vectors
    """How far real clusters reach along their class's direction. Outliers hardly do."""
    resemblance: Vectors
    """The cosine from each real class to the one most like it."""

    @classmethod
    def of(cls, source: Labelled, target: Labelled) -> Self:
        """Both domains have the same classes."""
        before, after = (_class_means(domain) for domain in (source, target))
        centred = target.features - after.mean(axis=0)
        directions = after - after.mean(axis=0)
        clusters, images, typicality = [], [], []
        for label, direction in enumerate(directions):
            members = centred[target.labels == label]
            fitted = KMeans(min(CLUSTERS, len(members) // 2), n_init=1, random_state=0).fit(members)
            centres = fitted.cluster_centers_[fitted.labels_]
            typicality.append(centres @ direction / (direction @ direction))
            clusters.append(centres - np.outer(typicality[-1], direction))
            images.append(members - centres)
        shifts = before - before.mean(axis=0) - directions
        parts = (directions, shifts, np.concatenate(clusters), np.concatenate(images))
        classes, shift, cluster, image = (Spread.of(part, centred) for part in parts)
        means = before.mean(axis=0), after.mean(axis=0)
        resemblance = np.sort(cosine_similarity(directions), axis=1)[:, -2]
        return cls(*means, classes, shift, cluster, image, np.concatenate(typicality), resemblance)

    def class_directions(self, count: int, rng: np.random.Generator) -> Vectors:
        """They come in look-alike pairs. Independent ones would all be easy to tell apart."""
        directions = self.classes.draw(count, rng)
        first, second = rng.permutation(count)[: count - count % 2].reshape(2, -1)
        cosines = rng.choice(self.resemblance, (len(first), 1))
        directions[second] = cosines * directions[first] + np.sqrt(1 - cosines**2) * directions[second]
        return directions


@dataclass(frozen=True)
class Mixture:
    """One domain. Row `CLUSTERS * label + n` of `centres` is a cluster of the class `label`."""

    centres: Vectors
    weights: Vectors
    images: Spread

    def draw(self, count: int, rng: np.random.Generator) -> Labelled:
        clusters = rng.choice(len(self.centres), count, p=self.weights / self.weights.sum())
        features = np.empty((count, self.centres.shape[1]), np.float32)
        for start in range(0, count, ROWS_AT_ONCE):
            chosen = clusters[start : start + ROWS_AT_ONCE]
            features[start : start + len(chosen)] = self.centres[chosen] + self.images.draw(len(chosen), rng)
        return Labelled(features, clusters // CLUSTERS)


def domains(real: Variation, known: int, unknown: int, rng: np.random.Generator) -> tuple[Mixture, Mixture]:
    """A balanced source of the first `known` classes, and a target of them all, in unequal sizes."""

    def mixture(mean: Vectors, directions: Vectors, sizes: Vectors) -> Mixture:
        count = len(directions) * CLUSTERS
        reach = directions.repeat(CLUSTERS, axis=0) * rng.choice(real.typicality, (count, 1))
        weights = rng.lognormal(sigma=SIZE_SPREAD, size=(len(directions), CLUSTERS))
        weights *= (sizes / weights.sum(axis=1))[:, None]
        return Mixture(mean + reach + real.clusters.draw(count, rng), weights.ravel(), real.images)

    directions = real.class_directions(known + unknown, rng)
    source = mixture(real.source_mean, directions[:known] + real.shifts.draw(known, rng), np.ones(known))
    return source, mixture(real.target_mean, directions, rng.lognormal(0, SIZE_SPREAD, known + unknown))


def _class_means(domain: Labelled) -> Vectors:
    return np.stack(
        [domain.features[domain.labels == label].mean(axis=0) for label in np.unique(domain.labels)]
    )

"""Baselines that pick a varied batch."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin_min

from adapt.query.base import Query

TINY = 1e-12


class Clusters(NamedTuple):
    """For each point: its cluster, its distance from that cluster's centre, and that cluster's weight."""

    labels: NDArray[np.int32]
    distances: NDArray[np.float32]
    weights: NDArray[np.floating]

    @classmethod
    def of(cls, points: NDArray[Any], count: int, seed: int, weights: NDArray[Any] | None = None) -> Self:
        """k-means. Duplicate points can leave fewer than `count` clusters."""
        # The sums' last bits depend on thread timing. Working in float64 and rounding keeps them out of ties.
        points = points.astype(np.float64)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = KMeans(count, n_init=1, random_state=seed).fit(points, sample_weight=weights)
        labels = model.labels_
        distances = np.linalg.norm(points - model.cluster_centers_[labels], axis=1)
        return cls(labels, distances.astype(np.float32), np.bincount(labels, weights)[labels])

    def ranks(self, cost: NDArray[Any]) -> NDArray[np.int64]:
        """Each point's rank within its cluster: 0 for the member of lowest `cost`."""
        order = np.lexsort((cost, self.labels))
        labels = self.labels[order]
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - np.searchsorted(labels, labels)
        return ranks

    def round_robin(self, cost: NDArray[Any]) -> NDArray[np.int64]:
        """All points, by their rank within their cluster, and then by the cluster's weight."""
        return np.lexsort((self.labels, -self.weights, self.ranks(cost)))


def k_means(query: Query, count: int) -> list[int]:
    """The candidate nearest each of `count` k-means centres."""
    return _central(query, count, None)


def clue(query: Query, count: int) -> list[int]:
    """The same, with each candidate weighted by its entropy (Prabhu et al., ICCV 2021)."""
    entropy = entr(query.probabilities()[query.candidates].astype(np.float64)).sum(axis=1)
    return _central(query, count, np.maximum(entropy, TINY))


def _central(query: Query, count: int, weights: NDArray[np.float64] | None) -> list[int]:
    seed = int(query.generator().integers(2**32))
    clusters = Clusters.of(query.embedding()[query.candidates], count, seed, weights)
    return query.candidates[clusters.round_robin(clusters.distances)[:count]].tolist()


def core_set(query: Query, count: int) -> list[int]:
    """Greedy k-centre: each pick is farthest from all that is labelled (Sener and Savarese, ICLR 2018)."""
    embedding = query.embedding().astype(np.float64)
    points, labelled = embedding[query.candidates], embedding[query.answers.rows.cpu().numpy()]
    squares = np.square(points).sum(axis=1)
    # With no label yet the first candidate is taken, and the pool's order is random.
    nearest = np.full(len(points), np.inf)
    if len(labelled):
        nearest = pairwise_distances_argmin_min(points, labelled, metric="sqeuclidean")[1]
    picks = []
    for _ in range(count):
        picks.append(pick := nearest.argmax())
        nearest = np.minimum(nearest, squares + squares[pick] - 2 * points @ points[pick])
        nearest[pick] = -np.inf
    return query.candidates[picks].tolist()


def badge(query: Query, count: int) -> list[int]:
    """k-means++ seeding on the gradients g = (p − e_ŷ) ⊗ f, from the longest (Ash et al., ICLR 2020).

    They are never built, since (a ⊗ f) · (b ⊗ h) = (a · b)(f · h).
    """
    points = query.embedding()[query.candidates].astype(np.float64)
    errors = query.probabilities()[query.candidates].astype(np.float64)
    errors[np.arange(len(errors)), errors.argmax(axis=1)] -= 1
    squares = np.square(errors).sum(axis=1) * np.square(points).sum(axis=1)
    generator, nearest, picks = query.generator(), np.full(len(points), np.inf), [int(squares.argmax())]
    while len(picks) < count:
        last = picks[-1]
        distances = squares + squares[last] - 2 * (errors @ errors[last]) * (points @ points[last])
        # The floor leaves duplicates a chance, for when nothing else is left.
        nearest = np.minimum(nearest, np.maximum(distances, TINY**2))
        nearest[last] = 0
        picks.append(generator.choice(len(points), p=nearest / nearest.sum()))
    return query.candidates[picks[:count]].tolist()

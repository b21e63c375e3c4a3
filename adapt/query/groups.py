"""Groups of examples that look alike. NumPy is enough, and importing SciPy would take longer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapt.data.rows import Rows

Points = NDArray[np.floating[Any]]

MAX_GROUPED = 1500
"""The cost grows as the square of the examples, so callers take a sample of this size."""
DIMENSIONS = 32
SMALLEST_MEAN_GROUP = 4


def group_by_likeness(features: Points, limit: int) -> list[Rows]:
    """Ward's clusters, as many as give the best silhouette. The largest come first, typical rows first."""
    points = principal_components(features)
    lengths = (points**2).sum(axis=1)
    squared = (lengths[:, None] + lengths - 2 * points @ points.T).round(12).clip(0)
    distances, most = np.sqrt(squared), min(limit, len(points) // SMALLEST_MEAN_GROUP)
    labels = max(
        ward_cuts(squared, most), key=lambda cut: silhouette(distances, cut), default=np.zeros(len(points))
    )
    groups = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        from_centre = np.linalg.norm(points[rows] - points[rows].mean(axis=0), axis=1)
        groups.append(rows[np.argsort(from_centre, kind="stable")])
    return sorted(groups, key=len, reverse=True)


def ward_cuts(squared: Points, most: int) -> Iterator[Rows]:
    """Each point's cluster, for `most` clusters down to 2, from the squared distances. Copies stay together.

    Merging a and b gives (Ward, 1963, in Lance and Williams's form)
        D(ab, c) = ((n_a + n_c) D(a, c) + (n_b + n_c) D(b, c) − n_c D(a, b)) / (n_a + n_b + n_c),
    which is never below both D(a, c) and D(b, c). So only those nearest to a or b need a new search.
    """
    count, costs = len(squared), squared.copy()
    np.fill_diagonal(costs, np.inf)
    labels, sizes, nearest = np.arange(count), np.ones(count), costs.argmin(axis=1)
    lowest = costs.min(axis=1)
    for clusters in range(count, 1, -1):
        a = lowest.argmin()
        b, cost = nearest[a], lowest[a]
        if clusters <= most and cost > 0:
            yield labels.copy()
        merged = (sizes[a] + sizes) * costs[a] + (sizes[b] + sizes) * costs[b] - sizes * cost
        costs[a] = costs[:, a] = merged / (sizes[a] + sizes[b] + sizes)
        costs[b] = costs[:, b] = np.inf
        sizes[a] += sizes[b]
        labels[labels == b] = a
        stale = np.flatnonzero(((nearest == a) | (nearest == b)) & (lowest < np.inf))
        nearest[stale], lowest[stale] = costs[stale].argmin(axis=1), costs[stale].min(axis=1)
        lowest[b] = np.inf


def silhouette(distances: Points, labels: Rows) -> float:
    """The mean of (b − a) / max(a, b) (Rousseeuw, 1987), which is 0 for a point alone in its cluster.

    a is a point's mean distance to the rest of its cluster, and b that to the nearest other cluster.
    """
    members = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ members, members.sum(axis=0)
    others = members @ sizes - 1
    a, b = sums[members] / others.clip(1), np.where(members, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((others > 0) * (b - a) / np.maximum(a, b).clip(1e-12)))


def principal_components(features: Points) -> Points:
    """N×DIMENSIONS, of the rows at unit length, by a randomised SVD. Missing components are zero."""
    rows = features.astype(np.float64)
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    centred = unit - unit.mean(axis=0)
    basis = np.random.default_rng(0).normal(size=(len(centred), DIMENSIONS + 10))
    for _ in range(3):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    axes = np.linalg.svd(basis.T @ centred, full_matrices=False)[2][:DIMENSIONS]
    return np.pad(centred @ axes.T, ((0, 0), (0, DIMENSIONS - len(axes))))

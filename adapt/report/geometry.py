"""Likeness between examples: groups and a flat map. Both work on samples, so their cost is bounded."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from adapt.data.rows import Rows

Points = NDArray[np.floating[Any]]

DIMENSIONS = 32
MAX_GROUPS = 12
SMALLEST_MEAN_GROUP = 4
FEWEST_FOR_TSNE = 16


def group_by_likeness(features: Points) -> list[Rows]:
    """Ward's clusters, as many as give the best silhouette. The largest come first, typical rows first."""
    points = _principal_components(features)
    labels = _clusters(points)
    groups = []
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        distances = np.linalg.norm(points[rows] - points[rows].mean(axis=0), axis=1)
        groups.append(rows[np.argsort(distances, kind="stable")])
    return sorted(groups, key=len, reverse=True)


def flatten(features: Points) -> Points:
    """N×2 places that keep neighbours together: t-SNE or, of a handful, two principal components."""
    points = _principal_components(features)
    if len(np.unique(points.round(6), axis=0)) < FEWEST_FOR_TSNE:
        return points[:, :2]
    return TSNE(perplexity=min(25, len(points) / 4), max_iter=450, angle=0.8, random_state=0).fit_transform(
        points
    )


def _clusters(points: Points) -> Rows:
    together = np.zeros(len(points), np.int64)
    counts = range(2, min(MAX_GROUPS, len(points) // SMALLEST_MEAN_GROUP) + 1)
    if not counts:
        return together
    distances = pdist(points)
    tree, square = linkage(distances, "ward"), squareform(distances)
    cuts = [fcluster(tree, count, "maxclust") for count in counts]
    return max(
        (cut for cut in cuts if cut.min() < cut.max()),
        key=lambda cut: silhouette_score(square, cut, metric="precomputed"),
        default=together,
    )


def _principal_components(features: Points) -> Points:
    """N×DIMENSIONS, of the rows at unit length. Components that the data lacks are zero."""
    unit = normalize(features.astype(np.float64))
    centred = unit - unit.mean(axis=0)
    axes = randomized_svd(centred, min(DIMENSIONS, *centred.shape), n_iter=2, random_state=0)[2]
    return np.pad(centred @ axes.T, ((0, 0), (0, DIMENSIONS - len(axes))))

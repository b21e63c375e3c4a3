"""LCAL's local diversity selection (Wang et al., Journal of Software 2024), reconstructed."""

import math
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from adapt.openset.entropy import entropy_score, two_means_threshold
from adapt.query.base import Query
from adapt.query.diversity import Clusters

Pick = Literal["central", "ambiguous"]

NEIGHBOURS = 15


def local_diversity(
    query: Query,
    count: int,
    pick: Pick = "central",
    cluster_share: float | None = None,
    neighbours: int = NEIGHBOURS,
    threshold: float | None = None,
) -> list[int]:
    """One anchor from each k-means cluster of the unit-length embeddings; as many clusters as the budget.

    The whole pool is ranked, whatever `count` is, so one model gives the same anchors in one round or many.
    `adapt.methods.lcal.Lcal` describes the options.
    """
    unit = normalize(query.evidence.embedding, dim=1).cpu()
    entropies = 1 - entropy_score(query.evidence)
    threshold = two_means_threshold(entropies) if threshold is None else threshold
    distance_to_threshold = (entropies - threshold).abs().cpu().numpy()
    wanted = query.budget if cluster_share is None else math.ceil(cluster_share * len(unit))
    clusters = Clusters.of(unit.numpy(), min(max(wanted, 1), len(unit)), query.seed)
    cost = (clusters.distances if pick == "central" else distance_to_threshold).copy()
    if cluster_share is None:
        # A cluster that already holds an answer is asked about last.
        cost[query.answers.rows.cpu().numpy()] = -1
        ranking = clusters.round_robin(cost)
    else:
        ranks = clusters.ranks(cost)
        ranking = np.lexsort((distance_to_threshold, ranks))
        anchors = np.count_nonzero(ranks == 0)
        ranking[:anchors] = isolated_first(unit, ranking[:anchors], neighbours)
    return ranking[np.isin(ranking, query.candidates)][:count].tolist()


def isolated_first(unit: Tensor, rows: NDArray[np.int64], neighbours: int) -> list[int]:
    """`rows` in their order, but one that has a chosen row among its neighbours is moved to the end."""
    nearest = nearest_neighbours(unit, torch.from_numpy(rows), neighbours)[1].numpy()
    is_chosen = np.zeros(len(unit), bool)
    for row, around in zip(rows, nearest, strict=True):
        is_chosen[row] = not is_chosen[around].any()
    return [*rows[is_chosen[rows]], *rows[~is_chosen[rows]]]


def nearest_neighbours(unit: Tensor, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For each of `rows`, the cosines and the rows of the `count` other unit vectors nearest to it."""
    found = []
    for chunk in rows.split(256):
        cosines = (unit[chunk] @ unit.T).scatter_(1, chunk.unsqueeze(1), -math.inf)
        found.append(cosines.topk(min(count, len(unit) - 1), dim=1))
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])

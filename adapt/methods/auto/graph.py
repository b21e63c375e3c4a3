"""The neighbour graph of a set of unit vectors, built a block of rows at a time."""

import torch
from torch import Tensor

NEIGHBOURS = 10
REACH = 0.6
NO_REACH, FULL_REACH = 50, 250
"""Pool sizes."""
STEPS = 8
BLOCK = 512
SAME_IMAGE = 0.95
"""Below 1, so that it takes in a re-saved copy, or the next frame of a burst."""


def reach_for(count: int) -> float:
    """α: none in a small pool, where most of a point's neighbours are of other classes."""
    return REACH * min(max((count - NO_REACH) / (FULL_REACH - NO_REACH), 0), 1)


def cosines_to(points: Tensor, anchors: Tensor, as_new: bool) -> Tensor:
    """With `as_new`, a point of the pool finds neither itself nor a copy, as if it were a new image."""
    cosines = points @ anchors.T
    return cosines.masked_fill(cosines > SAME_IMAGE, -1) if as_new else cosines


def nearest(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The cosines and rows of each point's `count` nearest others. A lone point gets itself, at −1."""
    cosines, rows = [], []
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK] @ points.T
        block.diagonal(start).fill_(-1)
        top = block.topk(min(count, max(len(points) - 1, 1)), dim=1)
        cosines.append(top.values)
        rows.append(top.indices)
    return torch.cat(cosines), torch.cat(rows)


class Graph:
    """W links each point to itself and, both ways, to its neighbours, by cos³. Its rows sum to 1.

    The link to itself keeps a point's own value where its neighbours are far, as in a small pool.
    """

    def __init__(self, points: Tensor, reach: float) -> None:
        cosines, ends = nearest(points, NEIGHBOURS)
        rows = torch.arange(len(points), device=points.device)
        outward = torch.stack([rows.repeat_interleave(ends.shape[1]), ends.flatten()])
        links = torch.cat([outward, outward.flip(0), rows.expand(2, -1)], dim=1)
        weights = torch.cat([cosines.flatten().clamp_min(0).pow(3).repeat(2), points.new_ones(len(points))])
        weights /= points.new_zeros(len(points)).index_add(0, links[0], weights)[links[0]]
        self._weights = torch.sparse_coo_tensor(links, weights, check_invariants=False).coalesce()
        self._reach = reach

    def spread(self, values: Tensor) -> Tensor:
        """F = (1 − α)·Y + α·W·F, by iteration: label propagation (Zhou et al., NeurIPS 2003)."""
        result = values
        for _ in range(STEPS):
            result = values.lerp(self._weights @ result, self._reach)
        return result

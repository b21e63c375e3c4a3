"""Neighbours among unit vectors, and label propagation between them."""

import torch
from torch import Tensor

NEIGHBOURS = 10
STEPS = 8
VOTE_TEMPERATURE = 0.05
BLOCK = 512
LARGE = 2**20


def products(points: Tensor, others: Tensor) -> Tensor:
    """points · othersᵀ. For large ones on an AMD processor, oneDNN takes less than half of MKL's time."""
    if points.is_cpu and len(points) * len(others) >= LARGE and torch.backends.mkldnn.is_available():
        return torch.nn.functional.linear(points.to_mkldnn(), others.to_mkldnn()).to_dense()
    return points @ others.T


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


def vote(points: Tensor, anchors: Tensor, values: Tensor, as_new: bool = False) -> Tensor:
    """The mean of the anchors' `values`, weighted by softmax(cos / T). It extends them to any image.

    With `as_new`, a point that is an anchor does not count itself.
    """
    logits = products(points / VOTE_TEMPERATURE, anchors)
    if as_new:
        logits = logits.masked_fill(logits > 0.9999 / VOTE_TEMPERATURE, -1 / VOTE_TEMPERATURE)
    return logits.softmax(dim=1) @ values


class Graph:
    """W links each point to itself and, both ways, to its neighbours, by cos⁴. Its rows sum to 1.

    The link to itself keeps a point's own value where its neighbours are far.
    """

    def __init__(self, points: Tensor, strength: float) -> None:
        cosines, ends = nearest(points, NEIGHBOURS)
        rows = torch.arange(len(points), device=points.device)
        outward = torch.stack([rows.repeat_interleave(ends.shape[1]), ends.flatten()])
        links = torch.cat([outward, outward.flip(0), rows.expand(2, -1)], dim=1)
        weights = torch.cat([cosines.flatten().clamp_min(0).pow(4).repeat(2), points.new_ones(len(points))])
        weights /= points.new_zeros(len(points)).index_add(0, links[0], weights)[links[0]]
        self._weights = torch.sparse_coo_tensor(links, weights, check_invariants=False).coalesce()
        self._strength = strength

    def propagate(self, values: Tensor, reach: float = 0.6) -> Tensor:
        """F = (1 − α)·Y + α·W·F, with α = reach × strength (Zhou et al., NeurIPS 2003), by iteration."""
        result = values
        for _ in range(STEPS):
            result = values.lerp(self._weights @ result, reach * self._strength)
        return result

"""How LCAL gives every row of the pool a class or UNKNOWN to train on."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from adapt.data.rows import UNKNOWN
from adapt.methods.lcal.selection import nearest_neighbours
from adapt.models.network import Evidence
from adapt.openset.entropy import entropy_score, two_means_threshold
from adapt.training.task import Answers

UNLABELLED = -3


def propagate_answers(embedding: Tensor, answers: Answers, neighbours: int) -> Tensor:
    """A row's own answer, or that of the nearest anchor that has it as a neighbour, or UNLABELLED."""
    anchors, labels = answers.rows.to(embedding.device), answers.labels.to(embedding.device)
    cosines, covered = nearest_neighbours(normalize(embedding, dim=1), anchors, neighbours)
    order = cosines.flatten().argsort(descending=True, stable=True)
    # Each row takes its first proposal: its own answer, then the anchors' by similarity, then none.
    all_rows = torch.arange(len(embedding), device=embedding.device)
    rows = torch.cat([anchors, covered.flatten()[order], all_rows])
    proposals = torch.cat(
        [labels, labels.repeat_interleave(covered.shape[1])[order], torch.full_like(all_rows, UNLABELLED)]
    )
    positions = torch.arange(len(rows), device=embedding.device)
    return proposals[all_rows.scatter_reduce(0, rows, positions, "amin", include_self=False)]


def reliable_labels(pool: Evidence, spread: Tensor, threshold: float | None) -> Tensor:
    """UNKNOWN on U = {E > δ} and a pseudo-label on the rest, C; both corrected by the `spread` answers."""
    entropies = 1 - entropy_score(pool)
    threshold = two_means_threshold(entropies) if threshold is None else threshold
    covered = spread != UNLABELLED
    known = torch.where(covered, spread != UNKNOWN, entropies <= threshold)
    labels = torch.full_like(spread, UNKNOWN)
    if known.any():
        labels[known] = pseudo_labels(pool.embedding[known], pool.probabilities[known])
    return torch.where(covered, spread, labels)


def pseudo_labels(embedding: Tensor, probabilities: Tensor) -> Tensor:
    """SHOT's clustering: ŷ = argmax_k cos(f, μ_k), with μ_k ∝ Σ p_k f̂, and again with μ_k ∝ Σ_{ŷ=k} f̂."""
    unit, shares = normalize(embedding, dim=1), probabilities
    for _ in range(2):
        classes = shares.argmax(dim=1).unique()
        centres = normalize(shares[:, classes].T @ unit, dim=1)
        labels = classes[(unit @ centres.T).argmax(dim=1)]
        shares = one_hot(labels, probabilities.shape[1]).to(unit.dtype)
    return labels

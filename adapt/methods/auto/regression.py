"""How the answers correct the prior, and how leave-one-out decides what to trust."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

NOISE = 0.05
WEIGHT_DEVIATION = 0.8
"""Of the log of a weight, before any answer."""
MAX_STEPS = 30


def kernel(points: Tensor, others: Tensor, bandwidth: float = 1.0) -> Tensor:
    """exp((cos − 1) / bandwidth), for unit vectors."""
    return ((points @ others.T - 1) / bandwidth).exp()


class KernelRidge:
    """Ridge regression with A = K + NOISE·I, for the answered images' kernel matrix K."""

    def __init__(self, gram: Tensor) -> None:
        gram.diagonal().add_(NOISE)
        factor = torch.linalg.cholesky(gram)
        self._inverse = cache(lambda rows: torch.cholesky_inverse(factor[:rows, :rows]))

    def fit(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For the first rows: α = A⁻¹Y, and the leave-one-out predictions y_i − α_i / A⁻¹_ii."""
        inverse = self._inverse(len(targets))
        coefficients = inverse @ targets
        return coefficients, targets - coefficients / inverse.diagonal().unsqueeze(1)


Ridges = tuple[KernelRidge, KernelRidge, KernelRidge]
"""On the centred images, the whitened images, and their clusters."""


def stacked(scores: Tensor, labels: Tensor, defaults: Tensor) -> Tensor:
    """The likeliest weights w for softmax(scores · w), given n×C×M scores and a log-normal prior.

    This is stacking (Wolpert, 1992), by Gauss-Newton steps on log w. With no labels, it gives the `defaults`.
    """
    logs, rows = torch.zeros_like(defaults), torch.arange(len(labels), device=labels.device)
    precision = WEIGHT_DEVIATION**-2

    def loss(logs: Tensor) -> float:
        misfit = cross_entropy(scores @ (defaults * logs.exp()), labels, reduction="sum")
        return float(misfit + precision * logs.square().sum() / 2)

    for _ in range(MAX_STEPS):
        terms = scores * (defaults * logs.exp())
        probabilities = terms.sum(dim=2, keepdim=True).softmax(dim=1)
        terms = terms - (probabilities * terms).sum(dim=1, keepdim=True)
        slope = terms[rows, labels].sum(dim=0)
        curvature = (probabilities * terms).flatten(0, 1).T @ terms.flatten(0, 1)
        step = torch.linalg.solve(
            curvature + (precision - slope.clamp_max(0)).diag(), slope - precision * logs
        )
        if (length := float(step.abs().max())) < 0.01:
            break
        logs = min((logs + size / max(length, 1) * step for size in (0.1, 0.5, 1)), key=loss)
    return defaults * logs.exp()


class Correction(NamedTuple):
    weights: list[float]
    """Of the prior's scores."""
    coefficients: Tensor
    """3×n×C: each ridge's, times its weight."""
    logits: Tensor
    """n×C: each answer's leave-one-out prediction."""


def correct(
    scores: Tensor, targets: Tensor, given: Tensor, ridges: Ridges, defaults: tuple[float, ...]
) -> Correction:
    """Fit the ridges to one-hot `targets`, and weigh them and the prior's n×C×M `scores` by leave-one-out.

    The first two ridges learn the prior's errors, and the last the targets themselves. Rows that were not
    `given` as answers are the prior's own guesses, and count as much as it is right on the others.
    `defaults` are the M + 3 weights before any answer.
    """
    count, start, labels = scores.shape[2], scores.new_tensor(defaults), targets[given].argmax(dim=1)
    expected = (scores @ stacked(scores[given], labels, start[:count])).softmax(dim=1)
    accuracy = (expected[given].argmax(dim=1) == labels).float().mean().nan_to_num()
    trust = torch.where(given, 1, accuracy).unsqueeze(1) * targets.sum(dim=1, keepdim=True)
    errors = trust * (targets - expected)
    coefficients, left_out = zip(
        *map(KernelRidge.fit, ridges, (errors, errors, trust * targets)), strict=True
    )
    scores = torch.cat([scores, torch.stack(left_out, dim=2)], dim=2)
    weights = stacked(scores[given], labels, start)
    weighted = weights[count:].view(-1, 1, 1) * torch.stack(coefficients)
    return Correction(weights[:count].tolist(), weighted, scores @ weights)

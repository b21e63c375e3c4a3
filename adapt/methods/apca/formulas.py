"""APCA's equations. B is the batch size and K the number of classes. A loss over no rows is 0."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

Distance = Literal["cosine", "euclidean"]


def _mean(losses: Tensor) -> Tensor:
    return losses.sum() / max(len(losses), 1)


def cosine_logits(features: Tensor, weight: Tensor, temperature: float) -> Tensor:
    """Wᵀ (f / ‖f‖) / T (eq. 1). `weight` is K×E, and its rows are not normalised."""
    return normalize(features, dim=1) @ weight.T / temperature


def entropy_loss(logits: Tensor) -> Tensor:
    """L_H = mean −Σ_k p_k ln p_k."""
    return _mean(-(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1))


def consistency_loss(weak: Tensor, strong: Tensor, confidence: float, kld_weight: float) -> Tensor:
    """L_CON = mean over the whole batch of M · (−ln p_s[ŷ] − λ_kld (1/K) Σ_k ln p_s[k]) (eqs. 10-12).

    `weak` and `strong` are the two views' logits; ŷ = argmax p_w and M = 1[max p_w > τ].
    """
    top, pseudo_labels = weak.detach().softmax(dim=1).max(dim=1)
    agreement = cross_entropy(strong, pseudo_labels, reduction="none")
    towards_uniform = -strong.log_softmax(dim=1).mean(dim=1)
    return _mean((top > confidence) * (agreement + kld_weight * towards_uniform))


def class_means(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each class's mean feature (eqs. 3 and 4), zero for a class with no member; and which have members."""
    members = one_hot(labels, classes).T.to(features.dtype)
    counts = members.sum(dim=1, keepdim=True)
    return members @ features / counts.clamp_min(1), counts[:, 0] > 0


def blend(old: Tensor, has_old: Tensor, new: Tensor, has_new: Tensor, rate: float) -> Tensor:
    """rate · new + (1 − rate) · old for each class that has both; else the one that it has.

    With rate η this is the moving average of eqs. 5-6, and with rate ½ the mean of eq. 7.
    """
    return old.lerp(new, (has_new * torch.where(has_old, rate, 1.0)).unsqueeze(1))


def distances(features: Tensor, prototypes: Tensor, distance: Distance, temperature: float) -> Tensor:
    """B×K: d = (1 − cos(f, c)) / T, or ‖f − c‖² (reconstructed)."""
    if distance == "cosine":
        return (1 - normalize(features, dim=1) @ normalize(prototypes, dim=1).T) / temperature
    squares = features.square().sum(dim=1, keepdim=True) + prototypes.square().sum(dim=1)
    return squares - 2 * features @ prototypes.T


def prototype_loss(distances: Tensor, labels: Tensor, exists: Tensor) -> Tensor:
    """L_APA = mean −ln softmax(−d)_y (eqs. 8-9), without the classes that have no prototype yet."""
    rows = exists[labels]
    logits = (-distances[rows]).masked_fill(~exists, -torch.inf)
    return _mean(cross_entropy(logits, labels[rows], reduction="none"))

"""SPL-OSDA's equations. B is the batch size, K the number of known classes, and u = P(unknown)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, pad

from adapt.models.criteria import confidence, entropy

EPSILON = 1e-6


def leaky_softmax(logits: Tensor) -> Tensor:
    """G_aux(x)_k = exp(l_k) / (K + Σ_j exp(l_j)) (eq. 5; the K is ETN's). A row sums to less than 1."""
    return pad(logits, (0, 1), value=math.log(logits.shape[1])).softmax(dim=1)[:, :-1]


def auxiliary_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """L_aux = mean Σ_k BCE(G_aux(x)_k, 1[k = y]) (eq. 6). `targets` is B×K."""
    return binary_cross_entropy(outputs, targets, reduction="sum") / len(outputs)


def known_weight(unknown: Tensor, auxiliary: Tensor | None) -> Tensor:
    """P = S₁ · S₂ (eq. 7), with S₁ = 1 − u and S₂ = Σ_k G_aux(x)_k (reconstructed). It has no gradient."""
    return ((1 - unknown) * (1 if auxiliary is None else auxiliary.sum(dim=1))).detach()


def boundary_loss(unknown: Tensor) -> Tensor:
    """b = −ln u − ln(1 − u), smallest at u = 0.5 (OSBP: Saito et al., ECCV 2018)."""
    unknown = unknown.clamp(EPSILON, 1 - EPSILON)
    return -unknown.log() - (1 - unknown).log()


def adversarial_terms(unknown: Tensor, weight: Tensor, sources: int) -> tuple[Tensor, Tensor]:
    """mean_s (1 − P) b and mean_t P b, whose sum is L_adv (eq. 8, reconstructed). Source rows come first."""
    boundary = boundary_loss(unknown)
    return ((1 - weight) * boundary)[:sources].mean(), (weight * boundary)[sources:].mean()


def nuclear_discrepancy(source: Tensor, target: Tensor) -> Tensor:
    """L_nwd = (‖A_t‖_* − ‖A_s‖_*) / B on B rows of each (eq. 9, reconstructed from DALN)."""
    size = min(len(source), len(target))
    norms = torch.linalg.matrix_norm(torch.stack([target[:size], source[:size]]), "nuc")
    return (norms[0] - norms[1]) / size


def partners(labels: Tensor, pseudo_labels: Tensor, admitted: Tensor) -> tuple[Tensor, Tensor]:
    """Which source rows have an admitted target row with ŷ = y, and for each of those a random such row."""
    matches = (labels.unsqueeze(1) == pseudo_labels) & admitted
    paired = matches.any(dim=1)
    noise = torch.rand(matches.shape, device=matches.device)
    return paired, torch.where(matches, noise, -1).argmax(dim=1)[paired]


def mix(source: Tensor, paired: Tensor, target: Tensor, source_share: float) -> Tensor:
    """x_mix = λ₂ x_s + (1 − λ₂) x_t where `paired`, else x_s. `target` has one row for each pair."""
    return source.index_put((paired,), source_share * source[paired] + (1 - source_share) * target)


def variance_score(heads: Tensor) -> Tensor:
    """ω with cons = mean over classes of the variance over heads, divisor M."""
    variance = (heads - heads.mean(dim=1, keepdim=True)).square().mean(dim=(1, 2))
    return (2 - entropy(heads) - variance + confidence(heads)) / 3

"""LCAL's three losses. `log_p` is N×K; each set is a mask over its rows, and an empty set gives 0."""

import math

from torch import Tensor


def unknown_loss(log_p: Tensor, unknown: Tensor) -> Tensor:
    """L_unk = mean_U [−(1/K) Σ_k ln p_k] (reconstructed). Its least value is ln K, for a uniform p."""
    return _mean(-log_p.mean(dim=1), unknown)


def label_loss(
    log_p: Tensor, labels: Tensor, answered: Tensor, pseudo_labelled: Tensor, weight: float
) -> Tensor:
    """L_kn = mean_{D_L} [−ln p_y] + α mean_{D_PL} [−ln p_ŷ] (eq. 2)."""
    errors = -log_p.gather(1, labels.clamp_min(0).unsqueeze(1)).squeeze(1)
    return _mean(errors, answered) + weight * _mean(errors, pseudo_labelled)


def information_loss(log_p: Tensor, known: Tensor) -> Tensor:
    """L_im = mean_C [−Σ_k p_k ln p_k] + Σ_k p̄_k ln(K p̄_k), with p̄ = mean_C p (eq. 3, with SHOT's sign)."""
    p = log_p.exp()
    average = _mean(p, known)
    imbalance = (average * (len(average) * average).clamp_min(1e-12).log()).sum()
    return _mean(-(p * log_p).sum(dim=1), known) + imbalance


def unknown_weight(done: float) -> float:
    """η = 2 / (1 + exp(−t)) − 0.5, where t is the share of the training that is done."""
    return 2 / (1 + math.exp(-done)) - 0.5


def _mean(values: Tensor, members: Tensor) -> Tensor:
    return members.to(values.dtype) @ values / members.sum().clamp_min(1)

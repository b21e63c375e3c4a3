"""SPL-OSDA's rule: the multi-criteria score against a threshold that the pool sets (Liu et al., 2023)."""

import torch
from torch import Tensor

from adapt.models.criteria import multi_criteria_score
from adapt.models.network import Cut, Evidence


def known_mass(evidence: Evidence) -> Tensor:
    """g, N×K: the known classes' probabilities before renormalising. A row sums to 1 − P(unknown)."""
    return evidence.probabilities * (1 - evidence.unknown).unsqueeze(1)


def top_known(evidence: Evidence) -> Tensor:
    """max_k g_k."""
    return torch.amax(known_mass(evidence), dim=1)


def known_against_unknown(evidence: Evidence) -> Tensor:
    """max g / (max g + P(unknown)): below 0.5 exactly when "unknown" is the largest of the K + 1 outputs."""
    top = top_known(evidence)
    return top / (top + evidence.unknown)


def self_tuned_threshold(mass: Tensor, pace: float = 0.5) -> float:
    """h = 1 − λ₁(1 − λ₁) E‖g_i + g_j‖² over independent rows i, j (eq. 13, reconstructed); λ₁ is `pace`.

    The expectation is exact: E‖g_i + g_j‖² = 2 (mean ‖g‖² + ‖mean g‖²).
    """
    pairs = 2 * (mass.square().sum(dim=1).mean() + mass.mean(dim=0).square().sum())
    return max(1 - pace * (1 - pace) * float(pairs), 0.0)


def self_tuned(pool: Evidence) -> Cut:
    """Unknown if ω < h."""
    return Cut(lambda evidence: multi_criteria_score(evidence.heads), self_tuned_threshold(known_mass(pool)))

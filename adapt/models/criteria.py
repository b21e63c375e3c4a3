"""The multi-criteria score of SPL-OSDA (Liu et al., 2023, eqs. 17-20; formulas reconstructed from CMU).

`heads` is N×M×K: the class probabilities r that M heads give to N examples.
"""

import math

import torch
from torch import Tensor


def entropy(heads: Tensor) -> Tensor:
    """ent = mean over heads of −Σ_c r_c ln r_c / ln K."""
    nats = -(heads * heads.clamp_min(1e-12).log()).sum(dim=2)
    return (nats.mean(dim=1) / math.log(heads.shape[2])).clamp(0, 1)


def consistency(heads: Tensor) -> Tensor:
    """cons = mean over classes of the standard deviation over heads, divisor M − 1; 0 with one head."""
    squares = (heads - heads.mean(dim=1, keepdim=True)).square().sum(dim=1)
    return (squares / max(int(heads.shape[1]) - 1, 1)).sqrt().mean(dim=1)


def confidence(heads: Tensor) -> Tensor:
    """conf = mean over heads of max_c r_c."""
    return torch.amax(heads, dim=2).mean(dim=1)


def multi_criteria_score(heads: Tensor) -> Tensor:
    """ω = ((1 − ent) + (1 − cons) + conf) / 3. High is known."""
    return (2 - entropy(heads) - consistency(heads) + confidence(heads)) / 3

"""Where to cut an image's similarity to its best class, with no labels.

Its similarity to its second-best class, its decoy, shows how an image of no class would score.
"""

import torch
from torch import Tensor
from torch.distributions import Normal
from torch.nn.functional import normalize

CLEAR_MATCH = 0.95
"""The quantile of the pool's best scores that stands for a clear match."""
HIGHEST_CUT = 0.6
"""As a share of the way from the median decoy to a clear match."""
CLEAR_DEVIATIONS = 4.8
HIGH_DECOY = 0.75
MANY_LOW = 0.25
DECOY_WEIGHT = 0.2
MIXTURE_STEPS = 10


def decoy_cut(similarities: Tensor) -> tuple[float, float]:
    """From a pool's N×K similarities to the classes: the cut, and the decoys' standard deviation σ.

    The cut is never within CLEAR_DEVIATIONS·σ of a clear match. So where the features hardly tell a right
    class from a wrong one, little is rejected.
    """
    scores, decoys = similarities.topk(2, dim=1).values.T
    # From the median absolute deviation, since two classes that are alike give the decoys a long tail.
    deviation = 1.48 * (decoys - decoys.median()).abs().median() + 1e-3
    clear = scores.quantile(CLEAR_MATCH)
    highest = decoys.median().lerp(clear, HIGHEST_CUT)
    cut = mixture_cut(scores, decoys, highest).clamp_max(scores.max())
    return float(min(cut, highest, clear - CLEAR_DEVIATIONS * deviation)), float(deviation)


def cautious_cut(similarities: Tensor, cut: float) -> float:
    """The `cut` for broad classes, whose scores form one long slope that a mixture would split in the middle.

    It is at most the quantile HIGH_DECOY of the accepted images' decoys. If a share under MANY_LOW scores
    that low, those are likelier the known classes' tail, and it is lower still.
    """
    scores, decoys = similarities.topk(2, dim=1).values.T
    decoys = decoys[scores >= cut]
    share = (scores < decoys.quantile(HIGH_DECOY)).float().mean()
    return min(cut, float(decoys.quantile(HIGH_DECOY * (share / MANY_LOW).clamp_max(1))))


def mixture_cut(scores: Tensor, decoys: Tensor, start: Tensor) -> Tensor:
    """The score at which "known" and "unknown" are equally likely, by EM on two normal distributions.

    A known point's likeness to its second-best class, its decoy, shows how an unknown point would score.
    The decoys hold the lower distribution in place, so a pool with no unknowns is not split down the middle.
    """
    known = (scores > start).float()
    for _ in range(MIXTURE_STEPS):
        low = _normal(torch.cat([scores, decoys]), torch.cat([1 - known, DECOY_WEIGHT * known]))
        high, odds = _normal(scores, known), known.mean().logit(1e-3)
        # Past the two means, the wider distribution would win again.
        between = scores.clamp(low.mean, high.mean)
        known = (high.log_prob(between) - low.log_prob(between) + odds).sigmoid()
    grid = low.mean.lerp(high.mean, torch.linspace(0, 1, 100, device=scores.device))
    # That unknowns are the majority does not count against an image.
    below = (high.log_prob(grid) + odds.clamp_min(0) < low.log_prob(grid)).sum()
    return grid[below.clamp_max(len(grid) - 1)]


def _normal(values: Tensor, weights: Tensor) -> Normal:
    weights = normalize(weights + 1e-6, p=1, dim=0)
    mean = weights @ values
    return Normal(mean, (weights @ (values - mean).square() + 1e-4).sqrt())

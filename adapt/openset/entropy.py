"""Rules that call an example unknown when the prediction's entropy is high."""

from torch import Tensor

from adapt.models.criteria import entropy
from adapt.models.network import Cut, Evidence

MAX_ITERATIONS = 300


def entropy_score(evidence: Evidence) -> Tensor:
    """1 − E, where E = −Σ_k p_k ln p_k / ln K."""
    return 1 - entropy(evidence.probabilities.unsqueeze(1))


def fixed_entropy(pool: Evidence) -> Cut:
    """Unknown if E > 0.5."""
    return Cut(entropy_score, 0.5)


def two_means_threshold(entropies: Tensor) -> float:
    """δ, the midpoint of the two centres that 2-means finds in values from 0 to 1, starting at 0 and 1.

    This is SHOT's open-set rule (Liang, Hu and Feng, ICML 2020). Equal values give 0.5.
    """
    values = entropies.double()
    low, high = values.min().item(), values.max().item()
    if low == high:
        return 0.5
    # Where a starting centre would get no member, the extremes stand in for both.
    threshold = 0.5 if low <= 0.5 < high else (low + high) / 2
    for _ in range(MAX_ITERATIONS):
        above = values > threshold
        previous, threshold = threshold, (values[above].mean() + values[~above].mean()).item() / 2
        if threshold == previous:
            break
    return threshold


def entropy_split(pool: Evidence) -> Cut:
    """Unknown if E > δ, where δ splits the pool's entropies in two. It splits a pool with no unknowns too."""
    return Cut(entropy_score, 1 - two_means_threshold(1 - entropy_score(pool)))

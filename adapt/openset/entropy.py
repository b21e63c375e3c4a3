"""Rules that call an example unknown when the prediction's entropy is high."""

from torch import Tensor

from adapt.models.network import Cut, Evidence
from adapt.openset.criteria import entropy


def certainty(evidence: Evidence) -> Tensor:
    """1 − E, where E = −Σ_k p_k ln p_k / ln K."""
    return 1 - entropy(evidence.probabilities.unsqueeze(1))


def fixed_entropy(pool: Evidence) -> Cut:
    """Unknown if E > 0.5."""
    return Cut(certainty, 0.5)

"""PLR-SA as a method: what it needs, what it trains, and an open-set rule for it."""

from torch import Tensor, nn

from adapt.methods.base import Method, Need
from adapt.methods.plr_sa.alignment import align
from adapt.methods.plr_sa.baselines import target_network, target_svm
from adapt.methods.plr_sa.options import Options
from adapt.models.network import Cut, Evidence, Network
from adapt.training.task import Task

TRAINERS = {"full": align, "target-network": target_network, "target-svm": target_svm}


def lead_over_chance(evidence: Evidence) -> Tensor:
    """(p₁ − 1/K) / (1 − 1/K): 0 for a uniform prediction and 1 for a certain one."""
    chance = 1 / int(evidence.probabilities.shape[1])
    return (evidence.probabilities.amax(dim=1) - chance) / (1 - chance)


class PlrSa(Options, Method, frozen=True):
    def needs(self) -> set[Need]:
        needs = {Need.LABEL_IN_EVERY_CLASS, Need.FROZEN_BACKBONE}
        return needs | {Need.SOURCE_DATA, Need.SOURCE_OF_EVERY_CLASS} if self.variant == "full" else needs

    def fit(self, task: Task) -> Network:
        return Network(nn.Identity(), TRAINERS[self.variant](task, self))

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        """Unknown below half the pool's upper quartile. This is not the paper's, which has no open set.

        Unit-length embeddings keep the logits small, so a fixed threshold could reject every example.
        """
        return Cut(lead_over_chance, float(lead_over_chance(pool).quantile(0.75)) / 2)

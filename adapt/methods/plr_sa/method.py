"""PLR-SA as a method: what it needs, what it trains, and its open-set rule."""

from torch import nn

from adapt.methods.base import Method, Need
from adapt.methods.plr_sa.alignment import align
from adapt.methods.plr_sa.baselines import target_network, target_svm
from adapt.methods.plr_sa.options import Options
from adapt.models.network import Cut, Evidence, Network
from adapt.openset.entropy import certainty
from adapt.task import Task

TRAINERS = {"full": align, "target-network": target_network, "target-svm": target_svm}


class PlrSa(Options, Method, frozen=True):
    def needs(self) -> set[Need]:
        needs = {Need.LABEL_IN_EVERY_CLASS, Need.FROZEN_BACKBONE}
        return needs | {Need.SOURCE_DATA, Need.SOURCE_OF_EVERY_CLASS} if self.variant == "full" else needs

    def fit(self, task: Task) -> Network:
        return Network(nn.Identity(), TRAINERS[self.variant](task, self))

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        return Cut(certainty, 0.5 * float(certainty(pool).quantile(0.9)))

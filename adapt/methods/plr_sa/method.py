"""PLR-SA as a method: what it needs, what it trains, and an open-set rule for it."""

from torch import nn

from adapt.methods.base import Method, Need
from adapt.methods.plr_sa.alignment import align
from adapt.methods.plr_sa.baselines import target_network, target_svm
from adapt.methods.plr_sa.options import Options
from adapt.methods.plr_sa.rejection import NearestClassMean, Rejecting
from adapt.models.network import Cut, Evidence, Network
from adapt.training.task import Task


class PlrSa(Options, Method, frozen=True):
    def needs(self) -> set[Need]:
        needs = {Need.LABEL_IN_EVERY_CLASS, Need.FROZEN_BACKBONE}
        return needs | {Need.SOURCE_DATA, Need.SOURCE_OF_EVERY_CLASS} if self.variant == "full" else needs

    def fit(self, task: Task) -> Network:
        rule, unlabelled = NearestClassMean(task) if task.open_set.enabled else None, task.unanswered_rows()
        if rule:  # Rejected rows would shift the centroids.
            unlabelled = unlabelled[rule(task.pool.view(unlabelled)) <= 0.5]
        if self.variant == "full":
            classifier = align(task, unlabelled, self)
        else:
            classifier = (target_svm if self.variant == "target-svm" else target_network)(task, self)
        return Network(nn.Identity(), Rejecting(classifier, rule) if rule else classifier)

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        if not task.open_set.enabled:
            return super().cut(task, classifier, pool)
        return Cut(lambda evidence: 1 - evidence.unknown, 0.5)

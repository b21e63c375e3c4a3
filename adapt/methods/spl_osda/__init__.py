"""SPL-OSDA: Self-Paced Learning for Open-Set Domain Adaptation (Liu, Zhou, Zhou and Qin, 2023).

doi 10.7544/issn1000-1239.202330210. docs/methods/spl-osda.md lists what is reconstructed and what differs.
"""

from typing import ClassVar

from torch import nn

from adapt.methods.base import Method, Need
from adapt.methods.spl_osda.options import Options
from adapt.methods.spl_osda.training import Training
from adapt.models.network import Cut, Evidence, Network
from adapt.training.task import Task


class SplOsda(Options, Method, frozen=True):
    takes_labels: ClassVar[bool] = False

    def needs(self) -> set[Need]:
        return super().needs() | {Need.SOURCE_OF_EVERY_CLASS}

    def fit(self, task: Task) -> Network:
        return Training(self, task).run()

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        return self.rule(pool)

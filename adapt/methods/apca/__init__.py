"""APCA: Adaptive Prototype and Consistency Alignment (Ouyang et al., 2023), and MME (Saito et al., 2019).

doi 10.1007/s11042-023-15749-4. docs/methods/apca.md lists what is reconstructed and what differs.
"""

from torch import nn

from adapt.methods.apca.options import Options
from adapt.methods.apca.training import Training, has_unknown_examples
from adapt.methods.base import Method
from adapt.models.network import Cut, Evidence, Network
from adapt.openset.self_tuned import known_against_unknown
from adapt.training.task import Task


class Apca(Options, Method, frozen=True):
    def fit(self, task: Task) -> Network:
        return Training(self, task).run()

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        """The paper has no unknown class. Where there are examples of one, it competes with the others."""
        if has_unknown_examples(task):
            return Cut(known_against_unknown, 0.5)
        return super().cut(task, classifier, pool)

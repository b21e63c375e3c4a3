"""The baseline: the source model as it is, with no labels asked for."""

from typing import ClassVar

from adapt.methods.base import Method, Need
from adapt.models.network import Network
from adapt.training.task import Task


class SourceOnly(Method, frozen=True):
    takes_labels: ClassVar[bool] = False

    def needs(self) -> set[Need]:
        return {Need.EQUAL_FEATURE_SIZES}

    def fit(self, task: Task) -> Network:
        return task.source_model

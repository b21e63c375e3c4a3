"""What a method is: a function from a task to a network, with the strategy and the rule of its paper."""

from abc import abstractmethod
from enum import Enum, auto
from typing import ClassVar

from torch import nn

from adapt.config.base import Settings
from adapt.models.network import Cut, Evidence, Network
from adapt.openset.entropy import fixed_entropy
from adapt.query.base import Query
from adapt.query.uncertainty import margin
from adapt.training.task import Task


class Need(Enum):
    SOURCE_DATA = auto()
    EQUAL_FEATURE_SIZES = auto()
    LABEL_IN_EVERY_CLASS = auto()
    SOURCE_OF_EVERY_CLASS = auto()
    """It cannot learn `data.new_classes`."""
    FROZEN_BACKBONE = auto()


class Method(Settings, frozen=True):
    """A subclass's fields are its `method.options`. It keeps no state between calls.

    PyTorch's random numbers are seeded before each call, so the same task gives the same network.
    """

    takes_labels: ClassVar[bool] = True
    honours_known_loss: ClassVar[bool] = False
    most_answers: ClassVar[int | None] = None
    """How many it fits on, if it has a limit."""

    def needs(self) -> set[Need]:
        return {Need.SOURCE_DATA, Need.EQUAL_FEATURE_SIZES}

    @abstractmethod
    def fit(self, task: Task) -> Network:
        """The final network for the answers so far."""

    def query_model(self, task: Task) -> Network | None:
        """The network that picks the next batch, for a method in which that is not the final one."""
        return None

    def select(self, query: Query, count: int) -> list[int]:
        """The method's own query strategy."""
        return margin(query, count)

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        """The method's own open-set rule, for the classifier that `fit` gave and its evidence on the pool."""
        return fixed_entropy(pool)

"""Which of the candidate backbones the answers have chosen, and which answers decide that."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from adapt.data.labels import Label
from adapt.utils.names import SKIP_NAME, fold
from adapt.workspace import layout
from adapt.workspace.root import Workspace

CHECKPOINTS = (32, 64, 128, 256)
"""The candidates are compared once at each of these numbers of answers."""


class Switch(BaseModel, frozen=True):
    old: str
    new: str
    answers: int
    right: tuple[int, int]
    """How many of those answers the old and the new backbone get right, by cross-validation."""

    def __str__(self) -> str:
        return (
            f"After {self.answers} answers, the backbone {self.new} took the place of {self.old}. "
            f"By cross-validation it gets {self.right[1]} of them right, against {self.right[0]}."
        )


class Choice(BaseModel, frozen=True):
    name: str
    switches: list[Switch] = []
    compared: int = 0
    """The last checkpoint at which the candidates were compared."""
    simulated: list[Label] = []
    """What the oracle had answered by the last switch. The simulated rounds go on from there."""

    @property
    def outcome(self) -> Self:
        """What the later stages depend on. A comparison that changes nothing leaves it as it was."""
        return self.model_copy(update={"compared": 0})

    @classmethod
    def of(cls, workspace: Workspace) -> Self | None:
        file = workspace / layout.CHOICE
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else None


def deciding(labels: Iterable[Label]) -> list[Label]:
    """Audits are kept to judge the model, and bulk answers lean towards the backbone that proposed them."""
    return [one for one in labels if one.kind in ("query", "given") and fold(one.label) != SKIP_NAME]


def checkpoint(labels: Iterable[Label]) -> int:
    """The last one that these answers reach, or 0."""
    count = len(deciding(labels))
    return max((size for size in CHECKPOINTS if size <= count), default=0)

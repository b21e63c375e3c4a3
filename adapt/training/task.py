"""All that a method may see. Target truth, file names and the files' order are not in it."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from adapt.config.params import SAMPLE_SIZE, OpenSet
from adapt.data.labels import Kind
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features, Samples
from adapt.models.network import Network
from adapt.training.memo import Memo

SKIPPED = -2


class Answer(NamedTuple):
    """What was said of one row of the pool: a class index, UNKNOWN or SKIPPED."""

    row: int
    label: int
    round: int = 0
    kind: Kind = "query"


@dataclass(frozen=True)
class Answers:
    """The answers to train on, as three equally long tensors, ordered by row. A label may be UNKNOWN."""

    rows: Tensor
    labels: Tensor
    rounds: Tensor

    @classmethod
    def of(cls, answers: Iterable[Answer], device: torch.device | str = "cpu") -> Self:
        """Skips say nothing, and audits are kept from the model so that they can judge it."""
        usable = sorted(
            answer[:3] for answer in answers if answer.label != SKIPPED and answer.kind != "audit"
        )
        return cls(*torch.tensor(usable, dtype=torch.long, device=device).reshape(-1, 3).T)

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, mask: Tensor) -> Self:
        return type(self)(self.rows[mask], self.labels[mask], self.rounds[mask])

    def known(self) -> Self:
        return self.where(self.labels != UNKNOWN)


@dataclass(frozen=True)
class Source:
    samples: Samples
    """Examples of the known classes."""
    labels: Tensor
    rejects: Samples | None = None
    """Examples from a source class named `unknown`."""


@dataclass(frozen=True)
class Task:
    classes: int
    source: Source | None
    """None when the user gave only a source model."""
    source_model: Network
    """Its classifier is a `SourceClassifier`. Copy it before training it."""
    pool: Samples
    answers: Answers = field(default_factory=lambda: Answers.of([]))
    backbone: nn.Module = field(default_factory=nn.Identity)
    """The pretrained network when fine-tuning. Otherwise the samples are features, and this does nothing."""
    open_set: OpenSet = field(default_factory=OpenSet)
    seed: int = 0
    sample_size: int = SAMPLE_SIZE
    """How many rows of a larger pool a method or a strategy is given at once."""
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    names: Tensor | None = None
    """K×D, from a text-image backbone: with unit-length features, they give the class names' logits."""
    memo: Memo = field(default_factory=Memo)
    """Shared by every task that is derived from this one."""

    @property
    def finetune(self) -> bool:
        return not isinstance(self.pool, Features)

    def fresh_backbone(self) -> nn.Module:
        """A copy of the backbone for a method to train."""
        return copy.deepcopy(self.backbone).to(self.device)

    def feature_size(self, samples: Samples) -> int:
        return feature_size(self.backbone, samples)

    def unanswered_rows(self) -> Tensor:
        """The pool's rows with no answer to train on, ascending."""
        rows = torch.arange(len(self.pool), device=self.device)
        return rows[~torch.isin(rows, self.answers.rows)]

    def with_answers(self, answers: Iterable[Answer]) -> Self:
        return replace(self, answers=Answers.of(answers, self.device))

    def frozen(self, backbone: nn.Module) -> Self:
        """The same task on the features that `backbone` gives."""
        if not self.finetune:
            return self
        source = self.source and Source(
            Features(self.source.samples.features(backbone)),
            self.source.labels,
            self.source.rejects and Features(self.source.rejects.features(backbone)),
        )
        return replace(
            self,
            source=source,
            source_model=Network(nn.Identity(), self.source_model.classifier),
            pool=Features(self.pool.features(backbone)),
            backbone=nn.Identity(),
        )


@torch.no_grad()
def feature_size(backbone: nn.Module, samples: Samples) -> int:
    return backbone(samples.view(torch.arange(1))).shape[1]

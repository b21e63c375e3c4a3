"""SDM's training: one run, in which each round's answers join the training set at a fixed epoch."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import one_hot

from adapt.data.rows import UNKNOWN
from adapt.methods.base import Method
from adapt.methods.sdm.classifier import SdmClassifier
from adapt.methods.sdm.examples import TrainingSet
from adapt.methods.sdm.formulas import GRADIENT_WEIGHT, MarginLoss, cross_entropy
from adapt.models.network import Cut, Evidence, Network
from adapt.openset.entropy import fixed_entropy
from adapt.query.base import Query
from adapt.training.minibatches import Batches
from adapt.training.optimisation import Optimiser, in_mixed_precision, parameter_groups
from adapt.training.steps import training_steps
from adapt.training.task import Answers, Task


class Variant(NamedTuple):
    dynamic_margin: bool
    max_logit: bool
    gradient_weight: float


VARIANTS = {
    "released": Variant(False, True, GRADIENT_WEIGHT),
    "sdm": Variant(False, False, 0),
    "sdm-a": Variant(True, True, 0),
    "sdm-g": Variant(False, False, GRADIENT_WEIGHT),
    "sdm-ag": Variant(True, True, GRADIENT_WEIGHT),
}


class Sdm(Method, frozen=True):
    """docs/methods/sdm.md has the formulas and the departures from the paper."""

    variant: Literal["released", "sdm", "sdm-a", "sdm-g", "sdm-ag"] = "released"
    dynamic_margin: bool | None = None
    max_logit: bool | None = None
    gradient_weight: float | None = Field(None, ge=0, le=1)
    """λ, the weight of the query score's gradient term."""
    loss: Literal["margin", "cross-entropy", "printed"] = "margin"
    margin: float = Field(1.0, gt=0)
    epochs: int = Field(40, ge=2)
    first_selection: int = Field(10, ge=1)
    selection_interval: int = Field(2, ge=1)
    min_steps: int = Field(10, ge=1)
    batch_size: int = Field(72, ge=2)
    learning_rate: float = Field(0.1, gt=0)

    @model_validator(mode="after")
    def _selects_before_the_end(self) -> Self:
        if self.first_selection >= self.epochs:
            raise ValueError(
                f"`first_selection` ({self.first_selection}) must be below `epochs` ({self.epochs}); lower it"
            )
        return self

    def fit(self, task: Task) -> Network:
        return self._train(task, max(self.epochs, self.next_selection(task.answers)))

    def query_model(self, task: Task) -> Network:
        return self._train(task, self.next_selection(task.answers))

    def select(self, query: Query, count: int) -> list[int]:
        return query.highest(query.evidence.query_score.cpu().numpy(), count)

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        """Unknown if E > 0.5. If n queries found no unknown, at most 1/(n + 2) of the pool is rejected."""
        cut = fixed_entropy(pool)
        queried = int((task.answers.rounds > 0).sum())
        if not queried or (task.answers.labels == UNKNOWN).any() or (task.source and task.source.rejects):
            return cut
        lowest = cut.known_score(pool).quantile(1 / (queried + 2)).item()
        return cut._replace(threshold=min(cut.threshold, lowest))

    def next_selection(self, answers: Answers) -> int:
        """The epoch after which the round that follows `answers` is picked."""
        return self.first_selection + self.selection_interval * len(_rounds(answers))

    def joining_epochs(self, answers: Answers) -> Tensor:
        """How many epochs pass before each answer is trained on: none for round 0."""
        earlier_rounds = torch.searchsorted(_rounds(answers), answers.rounds.contiguous())
        return (self.first_selection + self.selection_interval * earlier_rounds) * (answers.rounds > 0)

    def switches(self) -> Variant:
        chosen = self.model_dump(include=set(Variant._fields), exclude_none=True)
        return VARIANTS[self.variant]._replace(**chosen)

    def _train(self, task: Task, epochs: int) -> Network:
        """No step depends on `epochs` or on later answers, so a shorter run is a prefix of a longer one."""
        dynamic, max_logit, gradient_weight = self.switches()
        loss = MarginLoss(self.margin, dynamic, max_logit, printed=self.loss == "printed")
        classifier = SdmClassifier(task.feature_size(task.pool), task.classes, loss, gradient_weight)
        network = Network(task.fresh_backbone(), classifier).to(task.device).train()
        backbone, joining = network.backbone, self.joining_epochs(task.answers)

        @lru_cache(1)
        def examples(epoch: int) -> TrainingSet:
            return TrainingSet(task, task.answers.where(joining <= epoch))

        lengths = (max(len(examples(epoch)) // self.batch_size, self.min_steps) for epoch in range(epochs))
        *starts, steps = accumulate(lengths, initial=0)
        optimiser = Optimiser(
            torch.optim.Adadelta(parameter_groups(backbone, classifier, self.learning_rate))
        )
        draws = Batches(0, self.batch_size, lambda members: examples(epoch).read_ahead(members))
        for step in training_steps("Training SDM", steps, network, draws, optimiser, answers=task.answers):
            epoch = bisect_right(starts, step) - 1
            if step == starts[epoch]:
                draws.restart(len(examples(epoch)))
                optimiser.clear_averages()  # The authors build it anew in each epoch.
            inputs, labels = examples(epoch).batch(next(draws))
            logits = classifier.logits(in_mixed_precision(backbone, inputs))
            optimiser.step(self._losses(loss, logits, labels).mean())
        return network.eval()

    def _losses(self, loss: MarginLoss, logits: Tensor, labels: Tensor) -> Tensor:
        classes = one_hot(labels.clamp_min(0), logits.shape[1]).float()
        known = cross_entropy(logits, classes) if self.loss == "cross-entropy" else loss(logits, classes)
        # The paper has no unknowns. Ours are pushed to a uniform p, which the entropy rule rejects.
        return torch.where(labels == UNKNOWN, -logits.log_softmax(dim=1).mean(dim=1), known)


def _rounds(answers: Answers) -> Tensor:
    """The rounds after 0 that have an answer, ascending. Only their order counts, so gaps cost no epochs."""
    return answers.rounds[answers.rounds > 0].unique()

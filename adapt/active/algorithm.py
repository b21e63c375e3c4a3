"""A method, a query strategy and an open-set rule, put together."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from adapt.active.sampling import PICKS_AT_ONCE, Share, for_fitting, narrowed, shares
from adapt.config.params import MethodChoice
from adapt.data.rows import sample
from adapt.data.samples import Samples
from adapt.methods import METHODS
from adapt.methods.base import Method
from adapt.methods.needs import Unsuitable
from adapt.models.network import Cut, Evidence, Head, Network, evidence_of
from adapt.openset import RULES
from adapt.query import STRATEGIES
from adapt.query.base import Query
from adapt.training.optimisation import seeded
from adapt.training.task import Task


@dataclass(frozen=True)
class Fitted:
    """A model that is ready to export, with what it makes of the rows that it was fitted on."""

    backbone: nn.Module
    head: Head
    features: Tensor
    evidence: Evidence

    def on(self, samples: Samples) -> Self:
        """The same model, with what it makes of other rows."""
        features = samples.features(self.backbone)
        return replace(self, features=features, evidence=evidence_of(self.head.classifier, features))

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """Class indices, or UNKNOWN."""
        return torch.cat([self.head(chunk).label for chunk in features.split(512)])


@dataclass(frozen=True)
class Algorithm:
    method: Method
    strategy: str | None = None
    """None is the method's own."""

    @classmethod
    def of(cls, choice: MethodChoice, strategy: str | None = None) -> Self:
        return cls(METHODS[choice.name].parse(choice.options, f"method.options of {choice.name}"), strategy)

    def fit(self, task: Task) -> Fitted:
        task = for_fitting(task)
        with seeded(task.seed):
            return self._complete(task, self.method.fit(task))

    def query_model(self, task: Task) -> Fitted | None:
        """The model that picks the next batch, where that is not the one that `fit` gives."""
        task = for_fitting(task)
        with seeded(task.seed):
            network = self.method.query_model(task)
            return None if network is None else self._complete(task, network)

    def select(self, task: Task, model: Fitted, asked: Collection[int], count: int, budget: int) -> list[int]:
        """`count` rows of the pool that are not in `asked`, best first."""
        candidates = np.setdiff1d(np.arange(len(task.pool)), np.fromiter(asked, np.int64))
        if len(task.pool) <= task.sample_size and count <= PICKS_AT_ONCE:
            return self._pick(task, model, Share(candidates, count), budget)
        answered, parts = sample(task.answers.rows.cpu().numpy(), task.sample_size), []
        for share in shares(task, candidates, count):
            rows = np.union1d(share.candidates, answered)
            part = narrowed(task, rows)
            local = share._replace(candidates=np.searchsorted(rows, share.candidates))
            picks = self._pick(part, model.on(part.pool), local, min(budget, PICKS_AT_ONCE))
            parts.append(rows[picks].tolist())
        return [row for ranked in zip_longest(*parts) for row in ranked if row is not None]

    def _pick(self, task: Task, model: Fitted, share: Share, budget: int) -> list[int]:
        classifier, candidates = model.head.classifier, share.candidates
        query = Query(classifier, model.features, model.evidence, task.answers, candidates, budget, task.seed)
        strategy = self.method.select if self.strategy is None else STRATEGIES[self.strategy]
        with seeded(task.seed):
            return strategy(query, share.picks)

    def _complete(self, task: Task, network: Network) -> Fitted:
        features = task.pool.features(network.eval().backbone)
        evidence = evidence_of(network.classifier, features)
        if not all(part.isfinite().all() for part in evidence):
            raise Unsuitable(
                "training diverged, and the model's scores are not finite; "
                "lower the learning rate under method.options, or check the features' scale"
            )
        cut = self._cut(task, network.classifier, evidence)
        return Fitted(network.backbone, Head(network.classifier, cut), features, evidence)

    def _cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        settings = task.open_set
        cut = RULES[settings.rule](pool) if settings.rule else self.method.cut(task, classifier, pool)
        if not settings.enabled:
            return cut._replace(threshold=0.0)
        return cut if settings.threshold is None else cut._replace(threshold=settings.threshold)

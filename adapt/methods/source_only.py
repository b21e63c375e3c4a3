"""The baseline: a classifier that has learnt from the source alone, with no labels asked for."""

from typing import ClassVar, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from adapt.methods.base import Method, Need
from adapt.models.network import Cut, Evidence, Network
from adapt.models.source import NEVER, SourceClassifier
from adapt.openset.decoys import decoy_cut
from adapt.training.task import Task


class Probe(nn.Module):
    """The source's logistic regression. It rejects what is far from every class mean, if given a `pool`."""

    weights: Tensor
    centre: Tensor
    directions: Tensor

    def __init__(self, source: SourceClassifier, pool: Tensor | None = None) -> None:
        super().__init__()
        seen = source.class_means.any(dim=1)
        self.weights = nn.Buffer(source.probe.clone())
        self.weights[~seen, -1] = NEVER
        self.centre = nn.Buffer(source.class_means[seen].mean(dim=0))
        self.directions = nn.Buffer(normalize(source.class_means - self.centre, dim=1) * seen.unsqueeze(1))
        self.cut = None if pool is None else decoy_cut(self.embed(pool) @ self.directions.T)

    def embed(self, features: Tensor) -> Tensor:
        return normalize(normalize(features, dim=1) - self.centre, dim=1)

    def forward(self, features: Tensor) -> Evidence:
        logits = linear(normalize(features, dim=1), self.weights[:, :-1], self.weights[:, -1])
        evidence = Evidence.of_logits(logits, self.embed(features))
        if self.cut is None:
            return evidence
        cut, deviation = self.cut
        shortfall = (cut - torch.amax(evidence.embedding @ self.directions.T, dim=1)) / deviation
        # The source's examples to reject have the logit 0.
        return evidence._replace(unknown=shortfall.maximum(-logits.logsumexp(dim=1)).sigmoid())


class SourceOnly(Method, frozen=True):
    """The probe suits a new domain far better than SHOT's head does. A model with none runs as it is."""

    takes_labels: ClassVar[bool] = False

    def needs(self) -> set[Need]:
        return {Need.EQUAL_FEATURE_SIZES}

    @torch.no_grad()
    def fit(self, task: Task) -> Network:
        backbone, source = task.source_model.backbone, cast(SourceClassifier, task.source_model.classifier)
        if not source.probe.any():
            return task.source_model
        return Network(
            backbone, Probe(source, task.pool.features(backbone) if task.open_set.enabled else None)
        )

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        if isinstance(classifier, Probe) and task.open_set.enabled:
            return Cut(lambda evidence: 1 - evidence.unknown, 0.5)
        return super().cut(task, classifier, pool)

"""The source model's opinion, corrected by kernel regression on the answers."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from adapt.methods.base import Method, Need
from adapt.models.network import Cut, Evidence, Network, margin
from adapt.openset.criteria import multi_criteria_score
from adapt.query.base import Query
from adapt.query.herding import herding
from adapt.task import Task

BANDWIDTHS = (0.3, 0.5, 1.0)
MAX_ANSWERS = 2048
SHARPNESS = 10.0
RIDGE = 0.05


class Classifier(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        pool, self.classes = task.pool.features(task.backbone), task.classes
        source = task.source_model.classifier
        self.source = source if source.feature_size == pool.shape[1] else None
        rows, labels = task.answers.rows[:MAX_ANSWERS], task.answers.labels[:MAX_ANSWERS]
        targets = one_hot(labels % (task.classes + 1), task.classes + 1).float()
        self.centre = nn.Buffer(normalize(pool, dim=1).mean(dim=0))
        prior = self.prior(pool[rows])
        self.trust = (float((prior.argmax(1) == targets.argmax(1)).sum()) + 1) / (len(rows) + 1)
        # A blank anchor keeps the graph free of empty tensors.
        self.anchors = nn.Buffer(torch.cat([self.embed(pool[rows]), 0 * pool[:1]]))
        residual = torch.cat([targets - self.trust * prior, targets.new_zeros(1, task.classes + 1)])
        ridge = RIDGE * torch.eye(len(residual), device=task.device)
        kernels = self.kernels(self.anchors)
        self.weights = nn.Buffer(torch.stack([torch.linalg.solve(k + ridge, residual) for k in kernels]))

    def embed(self, features: Tensor) -> Tensor:
        return normalize(normalize(features, dim=1) - self.centre, dim=1)

    def kernels(self, embedding: Tensor) -> list[Tensor]:
        return [((embedding @ self.anchors.T - 1) / width).exp() for width in BANDWIDTHS]

    def prior(self, features: Tensor) -> Tensor:
        if self.source is None:
            return 0 * features[:, :1] + features.new_zeros(1, self.classes + 1)
        evidence = self.source(features)
        known = multi_criteria_score(evidence.heads).unsqueeze(1).square()
        return torch.cat([known * evidence.probabilities, 0.5 * (1 - known)], dim=1)

    def forward(self, features: Tensor) -> Evidence:
        embedding, prior = self.embed(features), self.trust * self.prior(features)
        scores = [prior + k @ w for k, w in zip(self.kernels(embedding), self.weights, strict=True)]
        logits = SHARPNESS * torch.stack(scores, dim=1)
        heads, mean = logits[:, :, :-1].softmax(dim=2), logits.mean(dim=1)
        unknown = mean.softmax(dim=1)[:, -1]
        return Evidence(heads.mean(dim=1), heads, unknown, 1 - margin((mean / 2).softmax(dim=1)), embedding)


def known_score(evidence: Evidence) -> Tensor:
    return (1 - evidence.unknown) * multi_criteria_score(evidence.heads)


class Auto(Method, frozen=True):
    honours_known_loss: ClassVar[bool] = True

    def needs(self) -> set[Need]:
        return set()

    @torch.no_grad()
    def fit(self, task: Task) -> Network:
        backbone = task.source_model.backbone
        return Network(backbone, Classifier(task.frozen(backbone)))

    def select(self, query: Query, count: int) -> list[int]:
        return herding(query, count)

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        known = known_score(pool)[pool.unknown < 0.5]
        if task.open_set.known_loss and len(known):
            return Cut(known_score, float(known.quantile(task.open_set.known_loss)))
        return Cut(known_score, 0.45)

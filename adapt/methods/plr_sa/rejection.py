"""An open-set rule for PLR-SA, whose paper has none.

The alignment pulls every row towards some class, so the rule reads the target's features before the encoder.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from adapt.models.network import Evidence
from adapt.training.task import Task

SMALLEST_SCALE = 0.01


class NearestClassMean(nn.Module):
    """P(unknown) = σ((τ − s) / b), where s is a centred row's largest cosine to a labelled class mean.

    A labelled row scores as an unknown one would when its class is left out, and as a known one would when
    only the row is left out. τ is midway between the first scores' 75th percentile and the second's 10th,
    and at most the second's 25th. b is half the first scores' standard deviation.
    """

    def __init__(self, task: Task) -> None:
        super().__init__()
        pool, known = task.pool.features(task.backbone), task.answers.known()
        self.centre = nn.Buffer(normalize(pool).mean(dim=0))
        labelled, own = self._centred(pool[known.rows]), one_hot(known.labels, task.classes)
        sums = own.T.to(labelled.dtype) @ labelled
        self.means = nn.Buffer(normalize(sums))
        as_unknown = (labelled @ self.means.T).masked_fill(own.bool(), -1).amax(dim=1)
        as_known = (labelled * normalize(sums[known.labels] - labelled)).sum(dim=1).maximum(as_unknown)
        unknown_end = float(as_unknown.quantile(0.75))
        # A class with one example has no leave-one-out mean.
        as_known = as_known.masked_fill(own.sum(dim=0)[known.labels] == 1, unknown_end)
        self.threshold = min(
            (unknown_end + float(as_known.quantile(0.1))) / 2, float(as_known.quantile(0.25))
        )
        self.scale = max(float(as_unknown.std()) / 2, SMALLEST_SCALE)

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(
            (self.threshold - (self._centred(features) @ self.means.T).amax(dim=1)) / self.scale
        )

    def _centred(self, features: Tensor) -> Tensor:
        return normalize(normalize(features) - self.centre)


class Rejecting(nn.Module):
    """A classifier with the rule's probability of unknown."""

    def __init__(self, classifier: nn.Module, rule: NearestClassMean) -> None:
        super().__init__()
        self.classifier, self.rule = classifier, rule

    def forward(self, features: Tensor) -> Evidence:
        return self.classifier(features)._replace(unknown=self.rule(features))

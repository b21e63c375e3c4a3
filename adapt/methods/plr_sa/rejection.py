"""An open-set rule for PLR-SA, whose paper has none.

The alignment pulls every row towards some class, so the rule reads the target's features before the encoder.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from adapt.models.network import Evidence
from adapt.training.task import Task

UNKNOWN_RECALL = 0.75
MAX_FALSE_REJECTION = 0.25
SMALLEST_SCALE = 0.01


class NearestClassMean(nn.Module):
    """P(unknown) = σ((τ − s) / b), where s is a centred row's largest cosine to a labelled class mean.

    With its class left out, a labelled row scores as an unknown one would. τ rejects 75% of those scores,
    and b is half their standard deviation. τ is lowered if it rejects over 25% of the leave-one-out scores.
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
        # A class with one example has no leave-one-out mean.
        as_known = as_known.masked_fill(own.sum(dim=0)[known.labels] == 1, 1)
        self.threshold = float(
            min(as_unknown.quantile(UNKNOWN_RECALL), as_known.quantile(MAX_FALSE_REJECTION))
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

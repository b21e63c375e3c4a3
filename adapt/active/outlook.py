"""What a fitted model makes of each row of the pool, and which rows a person should see together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from adapt.active.algorithm import Fitted
from adapt.data.rows import UNKNOWN, Rows, sample
from adapt.models.network import Evidence
from adapt.query.groups import MAX_GROUPED, group_by_likeness
from adapt.training.task import Task

PAGE = 24
"""Pictures that a person confirms at once."""
MAX_GROUPS = 40


def on_whole_pool(model: Fitted, task: Task) -> Fitted:
    """A large pool's model has seen its first `sample_size` rows and the answers. This adds the rest."""
    if (seen := task.sample_size) >= len(task.pool):
        return model
    rest = model.on(task.pool.take(torch.arange(seen, len(task.pool))))
    first = (model.features, *model.evidence)
    features, *evidence = (
        torch.cat([old[:seen], new]) for old, new in zip(first, (rest.features, *rest.evidence), strict=True)
    )
    return Fitted(model.backbone, model.head, features, Evidence(*evidence))


@dataclass(frozen=True)
class Outlook:
    label: Rows
    """A class, or UNKNOWN."""
    certainty: NDArray[np.float32]
    probabilities: NDArray[np.float32]
    """N×K, each times the probability that the row is known."""
    embedding: NDArray[np.float32]
    """N×E, at unit length."""

    @classmethod
    @torch.no_grad()
    def of(cls, model: Fitted) -> Self:
        evidence = model.evidence
        outputs = model.head.outputs(evidence)
        known = evidence.probabilities * (1 - evidence.unknown).unsqueeze(1)
        parts = (outputs.label, outputs.certainty, known, normalize(evidence.embedding, dim=1))
        return cls(*(part.cpu().numpy() for part in parts))

    def pages(self, rows: Rows) -> dict[int, Rows]:
        """For each predicted label, its least certain `rows`, since the sure ones would teach it nothing.

        The page with the most doubt is first. UNKNOWN is last, since a person must check each of those
        pictures against every class.
        """
        rows = rows[np.argsort(self.certainty[rows], kind="stable")]
        labels = self.label[rows]
        pages = {int(label): rows[labels == label][:PAGE][::-1] for label in np.unique(labels)}
        order = sorted(pages, key=lambda label: (label == UNKNOWN, -(1 - self.certainty[pages[label]]).sum()))
        return {label: pages[label] for label in order}

    def like(self, examples: Rows, rows: Rows) -> Rows:
        """`rows`, those nearest to the mean of the `examples` first."""
        likeness = self.embedding[rows] @ self.embedding[examples].mean(axis=0)
        return rows[np.argsort(-likeness, kind="stable")]

    def rejected_groups(self, rows: Rows) -> list[Rows]:
        """The rejected ones among `rows`, grouped by likeness. The largest come first, typical rows first."""
        if not len(rows := rows[self.label[rows] == UNKNOWN]):
            return []
        some = sample(rows, MAX_GROUPED)
        groups = [some[members] for members in group_by_likeness(self.embedding[some], MAX_GROUPS)]
        centres = np.stack([self.embedding[group].mean(axis=0) for group in groups])
        others = np.setdiff1d(rows, some)
        nearest = (self.embedding[others] @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        return [np.concatenate([group, others[nearest == at]]) for at, group in enumerate(groups)]

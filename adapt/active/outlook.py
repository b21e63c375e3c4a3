"""What a fitted model makes of each row of the pool, and which rows a person should see together."""

from collections.abc import Collection, Mapping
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
RUNNER_UP_SHARE = 0.6
SET_ASIDE = UNKNOWN - 1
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

    def pages(self, rows: Rows, wrong: Mapping[int, Collection[int]]) -> dict[int, Rows]:
        """For each label, the least certain of its `rows`, since the sure ones would teach the model nothing.

        `wrong` has the labels that a person has ruled out for some rows. The page with the most doubt is
        first. UNKNOWN is last, since a person must check each of those pictures against every class.
        """
        labels, doubt = self.label.copy(), 1 - self.certainty
        for row, ruled_out in wrong.items():
            if labels[row] in ruled_out:
                labels[row], doubt[row] = self._next_label(row, ruled_out), 1
        rows = rows[labels[rows] != SET_ASIDE]
        rows = rows[np.argsort(-doubt[rows], kind="stable")]
        pages = {int(label): rows[labels[rows] == label][:PAGE] for label in np.unique(labels[rows])}
        order = sorted(pages, key=lambda label: (label == UNKNOWN, -doubt[pages[label]].sum()))
        return {label: pages[label] for label in order}

    def is_set_aside(self, row: int, ruled_out: Collection[int]) -> bool:
        """Whether it is on no page, and needs an answer of its own."""
        return self.label[row] in ruled_out and self._next_label(row, ruled_out) == SET_ASIDE

    def side_by_side(self, rows: Rows) -> Rows:
        """`rows`, with look-alikes next to each other. The wrong ones of a page then tend to form a run."""
        from scipy.cluster.hierarchy import leaves_list, linkage  # It is slow to import.

        if len(rows) < 3:
            return rows
        return rows[leaves_list(linkage(self.embedding[rows], "average", optimal_ordering=True))]

    def _next_label(self, row: int, ruled_out: Collection[int]) -> int:
        """The runner-up, if the model is fairly sure of it and has been wrong only once."""
        known = self.probabilities[row]
        chances = np.append(known, 1 - known.sum())  # UNKNOWN is −1, so it indexes the last.
        chances[list(ruled_out)] = 0
        if len(ruled_out) > 1 or chances.max() <= RUNNER_UP_SHARE * chances.sum():
            return SET_ASIDE
        return int(best) if (best := chances.argmax()) < len(known) else UNKNOWN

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

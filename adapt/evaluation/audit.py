"""What a run's audit says of a model, if it is a sample of today's pool."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adapt.data.labels import Label
from adapt.data.rows import Rows
from adapt.evaluation.comparison import class_indices
from adapt.evaluation.estimate import audit_estimate, stratified_estimate
from adapt.evaluation.results import AuditState, Figures
from adapt.evaluation.scores import UNSCORED
from adapt.query.audit import draw_audit

Certainty = NDArray[np.float32]


class Verdicts(NamedTuple):
    """What one model says of some rows of the pool."""

    rows: Rows
    """Ascending."""
    label: Rows
    certainty: Certainty
    strata: Certainty
    """Quantiles of its certainty on the pool, each example without its answer. Empty if not known."""


class AuditSample(NamedTuple):
    state: AuditState
    rows: Rows
    """Those of the sample whose answers can be scored."""
    said: Rows
    unanswered: Rows
    is_even: bool
    """Whether the pool's strata describe it. Captured traffic's random share takes more than its part."""
    size: int
    """How many questions it has, answered or not."""
    spare: int
    """How many more the pool could give it."""

    @classmethod
    def of(
        cls, pool: Sequence[str], answers: Sequence[Label], classes: Sequence[str], size: int, seed: int
    ) -> Self:
        """`pool` holds the digests of the pool's rows."""
        by_digest = {answer.sha256: answer for answer in answers}
        by_row = {row: by_digest[digest] for row, digest in enumerate(pool) if digest in by_digest}
        kinds = {row: answer.kind for row, answer in by_row.items()}
        sample, owed, _ = draw_audit(size, len(pool), seed, kinds, pool)
        state = AuditState(
            answered=list(kinds.values()).count("audit"), owed=len(owed), covers_pool=bool(sample)
        )
        rows = np.array([row for row in sample if row in by_row], np.int64)
        said = class_indices([by_row[row].label for row in rows], classes)
        return cls(
            state,
            rows[said != UNSCORED],
            said[said != UNSCORED],
            np.setdiff1d(sample, rows).astype(np.int64),
            _is_even([pool[row] for row in sample], len(pool)),
            size=len({*sample, *owed}) if sample else min(size, state.answered + state.owed),
            spare=len(pool) - len(by_row) - len(owed),
        )

    def marks(self, verdicts: Verdicts) -> tuple[Certainty, NDArray[np.bool_]]:
        """The model's certainty on each scored row, and whether it is right there."""
        at = np.searchsorted(verdicts.rows, self.rows)
        return verdicts.certainty[at], verdicts.label[at] == self.said

    def estimate(self, verdicts: Verdicts) -> Figures | None:
        if not len(self.rows):
            return None
        certainty, right = self.marks(verdicts)
        if len(verdicts.strata) and self.is_even and not len(self.unanswered):
            estimate = stratified_estimate(certainty, right, verdicts.strata)
        else:
            estimate = audit_estimate(int(right.sum()), len(right), len(self.unanswered))
        return {name: round(value, 2) for name, value in estimate._asdict().items()} | {"audited": len(right)}


def _is_even(sample: Sequence[str], pool_size: int) -> bool:
    """The lowest n of N hashes reach about n / N of their range. Those kept for being low reach less."""
    reach = int(max(sample, default="0")[:8], 16) / 16**8
    return reach * pool_size >= len(sample) / 2

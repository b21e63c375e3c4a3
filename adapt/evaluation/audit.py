"""What a run's audit says of a model, if it is a sample of today's pool."""

from collections.abc import Sequence

from adapt.data.labels import Label
from adapt.evaluation.comparison import Labels, class_indices
from adapt.evaluation.estimate import audit_estimate
from adapt.evaluation.results import AuditState, Figures
from adapt.evaluation.scores import UNSCORED
from adapt.query.audit import draw_audit


def judge_audit(
    pool: Sequence[str],
    predicted: Labels,
    answers: Sequence[Label],
    classes: Sequence[str],
    size: int,
    seed: int,
) -> tuple[AuditState, Figures | None]:
    """The audit's state and estimate. `pool` holds the digests of the pool's rows, as `predicted` does."""
    # An `unknown` from before a class was added cannot tell whether the model is right to name that class.
    current = (answer for answer in answers if not (answer.kind == "audit" and answer.newer_classes))
    by_digest = {answer.sha256: answer for answer in current}
    by_row = {row: by_digest[digest] for row, digest in enumerate(pool) if digest in by_digest}
    kinds = {row: answer.kind for row, answer in by_row.items()}
    answered = list(kinds.values()).count("audit")
    sample, owed = draw_audit(size, len(pool), seed, kinds, pool)
    state = AuditState(answered=answered, owed=len(owed), covers_pool=bool(sample))
    rows = [row for row in sample if row in by_row]
    said = class_indices([by_row[row].label for row in rows], classes)
    if not (audited := int((said != UNSCORED).sum())):
        return state, None
    estimate = audit_estimate(int((predicted[rows] == said).sum()), audited, len(sample) - len(rows))
    return state, {name: round(value, 2) for name, value in estimate._asdict().items()} | {"audited": audited}

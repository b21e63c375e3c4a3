"""What can be known of a model without a truth: its accuracy, its operating point, and whether to go on."""

from collections.abc import Sequence

import numpy as np
import torch

from adapt.active.algorithm import Algorithm, Fitted
from adapt.data.rows import Rows
from adapt.evaluation.audit import AuditSample, Certainty, Verdicts
from adapt.evaluation.precision import REVIEW_ALL, audit_needed, fewest_answers, review_cut
from adapt.evaluation.results import OperatingPoint
from adapt.query.audit import OPEN_SHARE
from adapt.training.task import SKIPPED, Answer, Task

STRATA = 50
USUAL_AUDIT = 3
"""Times the fewest answers that can certify a precision."""
GAIN_OF_CHANGE, GAIN_OF_DOUBT = 0.45, 0.15
"""The points that twice the labels gave on the field sets, for each point of `expected_gain`'s signs."""


@torch.no_grad()
def verdicts_of(model: Fitted, task: Task, rows: Sequence[int] | Rows) -> Verdicts:
    """`task` has the answers that the model was fitted on."""
    rows = np.unique(np.asarray(rows, np.int64))
    label, certainty = np.empty(0, np.int64), np.empty(0, np.float32)
    if len(rows):
        outputs = model.head.outputs(model.on(task.pool.take(torch.from_numpy(rows))).evidence)
        label, certainty = outputs.label.cpu().numpy(), outputs.certainty.cpu().numpy()
    unseen = unseen_certainty(model, task)
    return Verdicts(rows, label, certainty, certainty[:0] if unseen is None else _strata(unseen))


@torch.no_grad()
def unseen_certainty(model: Fitted, task: Task) -> Certainty | None:
    """On a random sample of the pool, each example without its own answer. None if the method cannot say.

    To leave the answered examples out would flatter the model, since they were asked for being hard.
    """
    left_out, rows = getattr(model.head.classifier, "left_out", None), task.answers.rows
    if left_out is None or len(left_out) != len(rows):
        return None
    certainty = model.head.outputs(model.evidence).certainty[: task.sample_size].clone()
    certainty[rows[rows < task.sample_size]] = left_out.amax(dim=1)[rows < task.sample_size]
    return certainty.cpu().numpy()


@torch.no_grad()
def operating_point(
    model: Fitted, verdicts: Verdicts, audit: AuditSample, precision: float
) -> OperatingPoint:
    certainty, right = audit.marks(verdicts)
    owed, fewest = audit.state.owed, fewest_answers(precision)
    planned = len(right) + owed if audit.state.covers_pool else audit.size
    # Each look at a growing audit is another chance to pass by luck. So it is judged only when it is whole,
    # and then at least doubles.
    is_whole = audit.state.covers_pool and owed <= OPEN_SHARE * planned
    cut = review_cut(certainty, right, precision) if is_whole else REVIEW_ALL
    strata = verdicts.strata
    if not len(strata):
        strata = _strata(model.head.outputs(model.evidence).certainty.cpu().numpy())
    more = None
    if cut == REVIEW_ALL and planned < fewest:
        needed = audit_needed(certainty, right, strata, precision) or USUAL_AUDIT * fewest
        more = min(needed, USUAL_AUDIT * fewest) - planned
    elif cut == REVIEW_ALL and is_whole and audit_needed(certainty, right, strata, precision):
        more = planned
    lacks_examples = planned + audit.spare < fewest or bool(more and not audit.spare)
    coverage = round(100 * float((strata >= cut).mean()), 1)
    return OperatingPoint(
        precision=precision,
        cut=cut,
        coverage=coverage,
        is_certified=cut < REVIEW_ALL,
        audited=len(right),
        owed=owed,
        audit_size=audit.size,
        more_audit=min(more, audit.spare) if more and not lacks_examples else None,
        lacks_examples=lacks_examples,
    )


@torch.no_grad()
def expected_gain(algorithm: Algorithm, model: Fitted, task: Task, answers: Sequence[Answer]) -> float | None:
    """The points of accuracy that twice the labels should add. None if the method cannot say.

    It is the larger of two signs: how many predictions the later half of the answers has changed, and how
    many errors the model expects to make.
    """
    if (certainty := unseen_certainty(model, task.with_answers(answers))) is None:
        return None
    taught = sorted(
        (one for one in answers if one.kind != "audit" and one.label != SKIPPED), key=lambda one: one.round
    )
    earlier = algorithm.fit(task.with_answers(taught[: len(taught) // 2]))
    now, then = (
        one.head.outputs(one.evidence).label[: len(certainty)].cpu().numpy() for one in (model, earlier)
    )
    changed = np.delete(now != then, [one.row for one in taught if one.row < len(now)])
    change = changed.mean() if len(changed) else 0
    return round(100 * float(max(GAIN_OF_CHANGE * change, GAIN_OF_DOUBT * (1 - certainty.mean()))), 1)


def _strata(certainty: Certainty) -> Certainty:
    return np.quantile(certainty, (np.arange(STRATA) + 0.5) / STRATA).astype(np.float32)

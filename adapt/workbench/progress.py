"""How the model has changed as the answers grew. Earlier models are fitted again from the first answers."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from adapt.active.algorithm import Fitted
from adapt.active.assessment import verdicts_of
from adapt.evaluation.audit import Verdicts
from adapt.evaluation.metrics import called_unknown
from adapt.training.task import Answer
from adapt.workbench.view import Basis, View

FIRST_MILESTONE = 8


class Progress:
    """Today's whole audit judges every one of them, so the points differ only by their models."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._basis: Basis | None = None
        self._verdicts: dict[tuple[Answer, ...], Verdicts] = {}

    def describe(self, view: View) -> dict[str, Any]:
        core = view.basis.core
        taught = tuple(one for one in view.fit.answers if one.kind != "audit")
        counts = [0, *(FIRST_MILESTONE << step for step in range(len(taught).bit_length()))]

        def of(answers: Sequence[Answer], model: Fitted) -> Verdicts:
            return verdicts_of(model, core.task.with_answers(answers), np.arange(len(core.task.pool)))

        with self._lock:
            known, verdicts = self._verdicts if self._basis is view.basis else {}, {}
            for first in (taught[:count] for count in counts if count < len(taught) and core.can_refit):
                verdicts[first] = known[first] if first in known else of(first, core.fitted(first))
            self._basis, self._verdicts = view.basis, verdicts
        audit, assessment = core.audit(view.fit), core.assess(view.fit)
        points = [
            {
                "labels": len(first),
                "unknown": called_unknown(one.label),
                "estimate": audit.estimate(one),
            }
            for first, one in (verdicts | {taught: of(view.fit.answers, view.fit.model)}).items()
        ]
        point, advice = assessment.operating_point, core.advise(view.fit)
        return {
            "points": points,
            "audit": audit.state.model_dump(),
            "spare": audit.spare,
            "precisionCurve": assessment.precision_curve,
            "operatingPoint": point and point.model_dump(),
            "advice": advice and advice.model_dump() | {"text": str(advice)},
        }

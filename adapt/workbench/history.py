"""How the model has changed as the answers grew. Earlier models are fitted again from the first answers."""

import threading
from typing import Any

from adapt.active.outlook import Outlook, on_whole_pool
from adapt.data.labels import Label
from adapt.data.rows import UNKNOWN, Rows
from adapt.evaluation.audit import judge_audit
from adapt.workbench.view import Basis, View

FIRST_MILESTONE = 8


class History:
    """Today's whole audit judges every one of them, so the points differ only by their models."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._basis: Basis | None = None
        self._predicted: dict[tuple[Label, ...], Rows] = {}

    def describe(self, view: View) -> dict[str, Any]:
        core, labels = view.basis.core, view.basis.usable(view.answers)
        taught = tuple(one for one in labels if one.kind != "audit")
        counts = [0, *(FIRST_MILESTONE << step for step in range(len(taught).bit_length()))]
        with self._lock:
            known = self._predicted if self._basis is view.basis else {}
            earlier = (taught[:count] for count in counts if count < len(taught))
            predicted = {
                first: known[first] if first in known else _predicted(view, first) for first in earlier
            }
            self._basis, self._predicted = view.basis, predicted
        points = []
        for first, label in (predicted | {taught: view.outlook.label}).items():
            audit, estimate = judge_audit(
                core.index.pool.digests, label, labels, core.index.classes, core.budget.audit, core.task.seed
            )
            points.append(
                {"labels": len(first), "unknown": 100 * (label == UNKNOWN).mean(), "estimate": estimate}
            )
        return {"points": points, "audit": audit.model_dump()}


def _predicted(view: View, labels: tuple[Label, ...]) -> Rows:
    core = view.basis.core
    return Outlook.of(on_whole_pool(core.fit(labels).model, core.task)).label

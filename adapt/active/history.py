"""What every round's model said, for the evaluator's curves. No method sees it."""

from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np

from adapt.active.adaptation import Adaptation, Fit
from adapt.active.assessment import verdicts_of
from adapt.active.rounds import audit_of
from adapt.evaluation.audit import AuditSample, Verdicts
from adapt.evaluation.scores import curve_rows
from adapt.training.task import Answer
from adapt.utils.once import fingerprint
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.utils.files import atomic

Arrays = dict[str, Any]


class History:
    """A person's earlier rounds are kept in the memo, so a round fits only its own model."""

    def __init__(self, adaptation: Adaptation, workspace: Workspace, answers: list[Answer]) -> None:
        """`answers` are those at the start. They settle which rows the audit has, or will have."""
        self._core, self._folder = adaptation, workspace / layout.MEMO / "rounds"
        examples, digests = adaptation.examples, adaptation.index.pool.digests
        parts = {role: part for role, part in (("target", examples.target), ("test", examples.test)) if part}
        self._samples = {
            role: adaptation.inputs.samples(part, curve_rows(len(part)).tolist())
            for role, part in parts.items()
        }
        audit = audit_of(adaptation.task, answers, adaptation.budget, digests)
        self._rows = sorted({*audit.sample, *audit.owed})
        self._inputs = fingerprint(
            (workspace / layout.SOURCE_MODEL / layout.KEY_FILE).read_text(),
            adaptation.params.model_dump(
                include={"seed": True, "method": True, "open_set": True, "query": {"sample"}}
            ),
            [part.domain.digests for part in parts.values()],
            self._rows,
        )
        self._rounds: list[tuple[int, Arrays]] = []
        self._used: set[str] = set()

    def add(self, answers: list[Answer], fit: Fit | None = None) -> None:
        """Without a `fit`, the model for these answers is fitted again, unless the memo has what it said."""
        taught = sorted(answer for answer in answers if answer.kind != "audit")
        path = self._folder / f"{fingerprint(self._inputs, taught)}.npz"
        self._used.add(path.name)
        with suppress(OSError, ValueError, BadZipFile):
            if fit is None:
                self._rounds.append((len(answers), dict(np.load(path))))
                return
        model = fit.model if fit else self._core.fitted(answers)
        arrays = verdicts_of(model, self._core.task.with_answers(answers), self._rows)._asdict()
        for role, samples in self._samples.items():
            arrays[role] = model.predict(samples.features(model.backbone)).cpu().numpy()
        with atomic(path) as temporary:
            np.savez(temporary, **arrays)
        self._rounds.append((len(answers), arrays))

    def save(self, workspace: Workspace, audit: AuditSample) -> None:
        """Today's whole audit judges every round, so the estimates differ only by their models."""
        estimates = [
            audit.estimate(Verdicts._make(map(arrays.get, Verdicts._fields))) or {}
            for _, arrays in self._rounds
        ]
        np.savez(
            workspace / layout.HISTORY,
            allow_pickle=False,
            labels=np.array([count for count, _ in self._rounds]),
            estimates=np.array(
                [[one[key] for key in ("accuracy", "low", "high") if one] for one in estimates]
            ),
            **{role: np.array([arrays[role] for _, arrays in self._rounds]) for role in self._samples},
        )
        for path in self._folder.glob("*.npz"):
            if path.name not in self._used:
                path.unlink()

"""The examples on which a deploy compares two models, and what a model calls each of them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adapt.config.params import Params
from adapt.data.domains import Domain, read_domain
from adapt.data.embedded import Embedded
from adapt.data.finder import Finder
from adapt.data.inputs import locate, read_test
from adapt.data.labels import Label, read_labels
from adapt.data.rows import sample
from adapt.evaluation.results import Results
from adapt.utils.console import progress, say
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, fold
from adapt.utils.storage import as_path
from adapt.workspace import layout
from adapt.workspace.dvc_lock import has_stale_stage
from adapt.workspace.freshness import has_changed_data
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.errors import InputError
from serve.inference.model import Model

SAMPLE_SIZES = {"images": 200, "features": 5000}
"""How much of the pool, and of each kind of answer, both models are run on."""

Role = Literal["test", "target", "audit", "training"]


class Examples(NamedTuple):
    domain: Domain
    features: NDArray[np.float32] | None
    """None for images."""

    def called_by(self, model: Model) -> list[str | None]:
        """A class or `unknown` for each example, and None for one that the model cannot read."""
        title = f"Trying {model.metadata.model_version}"
        outcomes = progress(model.predict_each(self._inputs(model)), title, len(self.domain))
        return [None if isinstance(one, InputError) else one.label or UNKNOWN_NAME for one in outcomes]

    def _inputs(self, model: Model) -> Iterator[NDArray[Any] | InputError]:
        for row, digest in enumerate(self.domain.digests):
            try:
                if self.features is not None:
                    yield model.feature_input(self.features[row])
                elif hashlib.sha256(data := self.domain.file(row).read_bytes()).hexdigest() == digest:
                    yield model.image_input(data)
                else:
                    yield InputError("the file is another picture now")
            except (InputError, OSError) as error:
                yield InputError(str(error))


@dataclass(frozen=True)
class Evidence:
    """What a workspace has to compare on. A folder to which a candidate was only copied has none of it."""

    workspace: Workspace

    @property
    def answers(self) -> list[Label]:
        """Those that the last run was given, and used."""
        return self._run.answers if self._run else []

    @property
    def outdated(self) -> list[Label]:
        """Answers of `unknown` that the last run set aside on purpose, because a class was added."""
        return self._run.outdated if self._run else []

    @cached_property
    def has_changed_data(self) -> bool:
        """Since the run whose examples these are. One that stopped half-way may have seen a change."""
        if self._params is None:
            return False
        return has_changed_data(self.workspace, self._params) or has_stale_stage(self.workspace)

    @property
    def has_stale_audit(self) -> bool:
        audit = self._results.audit
        return self.has_changed_data or not (audit and audit.covers_pool)

    def ignored_answers(self) -> int:
        """How many answers in labels.csv are about an earlier content of their file, and were not renewed."""
        if not (self._target and (file := self.workspace / layout.LABELS).exists()):
            return 0
        finder, labels = Finder(self._target.domain), read_labels(file)
        rows = [finder.row_of(label) for label in labels]
        changed = {finder.find(label.id) for label, row in zip(labels, rows, strict=True) if row is None}
        return len(changed - {None, *rows})

    def pool(self) -> Examples | None:
        """A sample of what nobody has answered."""
        if not self._target:
            return None
        domain = self._target.domain
        rows = domain.distinct_rows(self._asked) or domain.distinct_rows()
        return self._sample(rows, None)

    def labelled(self, test: str | None, columns: Sequence[str]) -> dict[Role, Examples]:
        """Each set that has labels. `test` stands in for `data.test`, whose columns are put in this order."""
        found: dict[Role, Examples | None] = {"test": self._test(test, columns)}
        if self._target:
            domain = self._target.domain
            rows = domain.distinct_rows(self._source)
            for role, labels in self._labels(domain).items():
                found[role] = self._sample([row for row in rows if domain.digests[row] in labels], labels)
        return {role: examples for role, examples in found.items() if examples and len(examples.domain)}

    def _labels(self, target: Domain) -> dict[Role, dict[str, str]]:
        """What is known of the target's examples, by digest."""
        truth = self.workspace.truth() if (self.workspace / layout.TRUTH).exists() else {}
        # An `unknown` says nothing about a class that was added after it.
        answers = [one for one in self.answers if one.label != SKIP_NAME and not one.newer_classes]
        audit = sorted((one.sha256, one.label) for one in answers if one.kind == "audit")
        if estimate := self._results.estimate:
            # Answers that a grown pool has pushed out of the sample would overstate the old pool's share.
            audit = audit[: int(estimate["audited"])]
        return {
            "audit": dict(audit),
            "training": {one.sha256: one.label for one in answers if one.kind != "audit"},
            "target": {
                digest: truth[name]
                for name, digest in zip(target.ids, target.digests, strict=True)
                if truth.get(name, SKIP_NAME) != SKIP_NAME and digest not in self._asked
            },
        }

    def _test(self, given: str | None, columns: Sequence[str]) -> Examples | None:
        """One copy of each example that trained neither model."""
        data = self._params.data if self._params else None
        if given is not None:
            path = as_path(given)
        elif data and data.test:
            path = locate(data, data.test, self.workspace.data_root)
        else:
            return None
        test = (
            read_test(data, path, columns)
            if data
            else read_domain(path, labelled=True, use="test", order=columns)
        )
        if leaked := sum(digest in self._source for digest in test.digests):
            say(f"Copies of source examples in the test set, which are not scored: {leaked:,}.")
        labels, rows = test.labels or [], test.distinct_rows(self._asked | self._source)
        test = test.take([row for row in rows if fold(labels[row]) != SKIP_NAME])
        return Examples(test, test.features() if test.kind == "features" else None)

    def _sample(self, rows: list[int], labels: Mapping[str, str] | None) -> Examples:
        assert self._target
        kind = self._target.domain.kind
        part = self._target.take(sample(np.array(rows, np.int64), SAMPLE_SIZES[kind]).tolist())
        names = None if labels is None else [labels[digest] for digest in part.domain.digests]
        return Examples(
            part.domain.model_copy(update={"labels": names}), part.features if kind == "features" else None
        )

    @cached_property
    def _params(self) -> Params | None:
        return self.workspace.params() if (self.workspace / layout.PARAMS).exists() else None

    @cached_property
    def _results(self) -> Results:
        return Results.load(self.workspace / layout.METRICS)

    @cached_property
    def _run(self) -> RunRecord | None:
        return self.workspace.run_record() if (self.workspace / layout.RUN).exists() else None

    @cached_property
    def _target(self) -> Embedded | None:
        return self.workspace.embedded("target")

    @cached_property
    def _asked(self) -> set[str]:
        return {answer.sha256 for answer in (*self.answers, *self.outdated)}

    @cached_property
    def _source(self) -> set[str]:
        source = self.workspace.embedded("source")
        return set(source.domain.digests if source else ())

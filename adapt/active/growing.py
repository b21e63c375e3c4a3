"""Preparing a workspace in steps, so that a person can start before all of its pictures are embedded.

Once nothing is left to do, the pool holds every row that `dvc repro` fits on, so both get the same model.
"""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from adapt.active.preparation import Preparation
from adapt.config.params import Params
from adapt.data.embedding import embed, not_embedded
from adapt.data.finder import Finder
from adapt.data.labels import Label
from adapt.query.audit import RESERVE
from adapt.query.budget import Budget
from adapt.workspace import layout
from adapt.workspace.backbone_lock import BackboneLock, lock_backbone
from adapt.workspace.choice import Choice, checkpoint
from adapt.workspace.features import device_for
from adapt.workspace.root import Workspace

STEP = 256
"""Pictures that are embedded before the first question, and between two looks at the workspace."""


class Prepared(NamedTuple):
    """What the output folder holds the features, the backbone and the source model for."""

    params: Params
    classes: list[str]
    whole_pool: int
    is_complete: bool


class GrowingPool:
    """For one state of params.yaml."""

    def __init__(self, params: Params, home: Workspace, output: Workspace) -> None:
        self._params, self._home, self._output = params, home, output
        self.inputs = inputs = home.read_inputs()
        target = inputs.target
        self._pool = target.distinct_rows(set(inputs.test.digests if inputs.test else ()))
        self._rows = {target.digests[row]: row for row in self._pool}
        self._order = target.shuffle(self._pool, params.seed)
        self._finder = Finder(target)
        self._choice = BackboneLock.of(home).choice_for(params) or Choice(name=params.candidates[0])
        self._compared = self._choice.compared
        self._built_on: Choice | None = None
        self._unreadable: set[int] = set()
        self._published: set[int] = set()
        self.waiting, self.wanted = 1, 1
        """How many pictures are still to be embedded, and of how many."""

    def step(self, labels: Sequence[Label]) -> Prepared | None:
        """Do the next piece of work. None if the output folder is as it was."""
        preparation = Preparation(self._params, self.inputs, self._home, self._output)
        # The first questions do not wait for a comparison of backbones.
        if self._published and checkpoint(labels) > self._compared:
            self._choice, self._compared = preparation.choice(labels, self._choice), checkpoint(labels)
            if self._choice.compared:
                lock_backbone(self._home, self._output, self._params, self._choice)
        if self._choice.outcome != self._built_on:
            preparation.backbone(self._choice)
            lock_backbone(self._home, self._output, self._params, self._choice)
            self._built_on, self._published = self._choice.outcome, set()
        urgent, later = self._rows_that_matter(labels)
        ready = self._embed_some(urgent, later)
        has_grown = len(ready) >= 2 * len(self._published) or (not self.waiting and ready - self._published)
        if not (has_grown or ready.intersection(urgent) - self._published):
            return None
        target = self.inputs.target
        # With copies, since an answer may name any of them.
        contents = {target.digests[row] for row in ready}
        preparation.examples(
            target.take([row for row, one in enumerate(target.digests) if one in contents]), None
        )
        self._published = ready
        return Prepared(
            self._params, self.inputs.classes, len(self._pool) - len(self._unreadable), not self.waiting
        )

    def is_done(self, labels: Sequence[Label]) -> bool:
        return not self.waiting and checkpoint(labels) <= self._compared

    def _rows_that_matter(self, labels: Sequence[Label]) -> tuple[list[int], list[int]]:
        """Those that no model can do without, and the rest of the sample."""
        digests = self.inputs.target.digests
        found = (row for label in labels if (row := self._finder.row_of(label)) is not None)
        answered = {self._rows[digests[row]] for row in found if digests[row] in self._rows}
        for_training = answered - {self._rows.get(one.sha256) for one in labels if one.kind == "audit"}
        audit = Budget.of(self._params.query, len(self._pool)).audit
        count = sum(label.kind == "audit" for label in labels)
        eligible = (row for row in self._pool if row not in for_training and row not in self._unreadable)
        order = heapq.nsmallest(max(audit, count) + RESERVE, eligible, key=digests.__getitem__)
        sample = list(
            islice((row for row in self._order if row not in self._unreadable), self._params.query.sample)
        )
        urgent = [*answered - self._unreadable, *order[:audit], *sample[:STEP]]
        return urgent, [*order, *sample]

    def _embed_some(self, urgent: list[int], later: list[int]) -> set[int]:
        """The rows that have features afterwards."""
        target, graph = self.inputs.target, self._output / layout.SERVED_GRAPH
        rows = list(dict.fromkeys([*urgent, *later]))

        def lacking(rows: list[int]) -> list[int]:
            digests = not_embedded((target.digests[row] for row in rows), graph)
            return [row for row in rows if target.digests[row] in digests]

        missing = lacking(rows)
        now = list(filter(set(urgent).__contains__, missing)) or missing[: STEP if self._published else 0]
        if now:
            device = device_for(graph.parent, self._params)
            # With a row that has features, there is no error where none of these can be read.
            some = [*now, *islice(set(rows) - set(missing), 1)]
            embed(target.take(some), graph, device, self._params.cluster)
            self._unreadable.update(lacking(now))
            missing = lacking(missing)  # An unreadable one counts for the picture that will take its place.
        self.waiting, self.wanted = len(missing), len(rows)
        return set(rows) - set(missing)

"""The examples with their features, and their translation into the numbered rows that a method sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch

from adapt.active.rounds import Oracle
from adapt.data.embedded import Embedded
from adapt.data.finder import Finder
from adapt.data.labels import Label, match_labels
from adapt.data.mapped import MappedFeatures
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Pixels, Samples
from adapt.training.task import SKIPPED, Answer, Source
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, fold
from adapt.workspace.root import Workspace
from serve.errors import InputError


@dataclass(frozen=True)
class Examples:
    classes: list[str]
    source: Embedded | None
    target: Embedded
    test: Embedded | None = None
    truth: dict[str, str] = field(default_factory=dict)
    """By target id, for the simulated oracle and the evaluator."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        """As the `embed` stage left them."""
        source, test = workspace.embedded("source"), workspace.embedded("test")
        return cls(workspace.classes(), source, workspace.target(), test, workspace.truth())

    @cached_property
    def held_out(self) -> set[str]:
        """The digests of the test set. A target example with one of them is not in the pool."""
        return set(self.test.domain.digests if self.test else ())


@dataclass(frozen=True)
class TrainingInputs:
    """Gives examples the form that training takes: pixels if there is an `image_size`, else features."""

    device: torch.device
    image_size: int | None = None
    flip: bool = True

    def samples(self, examples: Embedded, rows: Sequence[int]) -> Samples:
        if self.image_size is None:
            return MappedFeatures(examples.features, rows, self.device)
        return Pixels(list(map(examples.domain.file, rows)), self.image_size, self.flip, self.device)

    def source(self, examples: Embedded, classes: Sequence[str], seed: int) -> Source:
        rows = examples.domain.shuffle(range(len(examples)), seed)
        names, index = examples.domain.labels or [], {name: number for number, name in enumerate(classes)}
        known = [row for row in rows if fold(names[row]) != UNKNOWN_NAME]
        rejects = [row for row in rows if fold(names[row]) == UNKNOWN_NAME]
        return Source(
            self.samples(examples, known),
            torch.tensor([index[names[row]] for row in known], device=self.device),
            self.samples(examples, rejects) if rejects else None,
        )


class PoolIndex:
    """From ids and class names to rows and indices. The pool is the target's distinct rows, shuffled."""

    def __init__(self, examples: Examples, seed: int) -> None:
        target, self.classes = examples.target.domain, examples.classes
        self.target_rows = target.shuffle(target.distinct_rows(leaving_out=examples.held_out), seed)
        if not self.target_rows:
            raise InputError(
                "every target example is also in the test set; give a separate test set, or use --truth"
            )
        self.finder, self.pool = Finder(target), target.take(self.target_rows)
        self.rows = {digest: row for row, digest in enumerate(self.pool.digests)}
        self.indices = {name: at for at, name in enumerate(self.classes)}
        self.indices |= {UNKNOWN_NAME: UNKNOWN, SKIP_NAME: SKIPPED}

    def match(self, labels: Sequence[Label]) -> dict[int, Label]:
        """By row of the pool: one label for each picture, however many copies of it were labelled."""
        matched: dict[int, Label] = {}
        for target_row, label in match_labels(labels, self.finder, self.classes).items():
            if (row := self.rows.get(self.finder.domain.digests[target_row])) is not None:
                matched.setdefault(row, replace(label, sha256=self.pool.digests[row]))
        return matched

    def oracle(self, truth: Mapping[str, str]) -> Oracle:
        """It answers "unknown" for a class that the model lacks, and skips what `truth` does not cover."""
        by_digest: dict[str, int] = {}
        for name, digest in zip(self.finder.domain.ids, self.finder.domain.digests, strict=True):
            if name in truth:
                index = self.indices.get(truth[name], UNKNOWN)
                # Where copies disagree, their names must not decide.
                by_digest[digest] = max(index, by_digest.get(digest, index))
        return lambda row: by_digest.get(self.pool.digests[row], SKIPPED)

    def name(self, index: int) -> str:
        return {UNKNOWN: UNKNOWN_NAME, SKIPPED: SKIP_NAME}[index] if index < 0 else self.classes[index]

    def answer(self, row: int, label: Label) -> Answer:
        return Answer(row, self.indices[label.label], label.round, label.kind)

    def label(self, answer: Answer) -> Label:
        name, digest = self.pool.ids[answer.row], self.pool.digests[answer.row]
        return Label(name, self.name(answer.label), answer.round, answer.kind, digest)

"""From named examples to a task of numbered rows, and from a row's answer back to its name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch

from adapt.active.rounds import Oracle
from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.data.labels import Label, match_labels
from adapt.data.mapped import MappedFeatures
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Pixels, Samples
from adapt.training.task import SKIPPED, Answer, Source
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, fold


@dataclass(frozen=True)
class Sampler:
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


@dataclass(frozen=True)
class PoolIndex:
    """Translates between the target's ids and class names, and the pool's rows and class indices."""

    target: Domain
    pool: Domain
    """The target's distinct examples, shuffled."""
    classes: list[str]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {digest: row for row, digest in enumerate(self.pool.digests)}

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {UNKNOWN_NAME: UNKNOWN, SKIP_NAME: SKIPPED} | {
            name: at for at, name in enumerate(self.classes)
        }

    def answers(self, labels: Sequence[Label]) -> list[Answer]:
        """One answer for each picture, however many copies of it were labelled."""
        answers: dict[int, Answer] = {}
        for target_row, label in match_labels(labels, self.target, self.classes).items():
            if (row := self._rows.get(self.target.digests[target_row])) is not None:
                answers.setdefault(row, Answer(row, self._indices[label.label], label.round, label.kind))
        return list(answers.values())

    def oracle(self, truth: Mapping[str, str]) -> Oracle:
        """It answers "unknown" for a class that the model lacks, and skips what `truth` does not cover."""
        by_digest: dict[str, int] = {}
        for name, digest in zip(self.target.ids, self.target.digests, strict=True):
            if name in truth:
                index = self._indices.get(truth[name], UNKNOWN)
                # Where copies disagree, their names must not decide.
                by_digest[digest] = max(index, by_digest.get(digest, index))
        return lambda row: by_digest.get(self.pool.digests[row], SKIPPED)

    def name(self, index: int) -> str:
        return {UNKNOWN: UNKNOWN_NAME, SKIPPED: SKIP_NAME}[index] if index < 0 else self.classes[index]

    def label(self, answer: Answer) -> Label:
        row = answer.row
        return Label(
            self.pool.ids[row], self.name(answer.label), answer.round, answer.kind, self.pool.digests[row]
        )

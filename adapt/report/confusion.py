"""The confusion matrix, cut down to what a person can read."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

from adapt.data.rows import UNKNOWN
from adapt.evaluation.scores import Scores

MAX_CLASSES = 31
MAX_MISTAKES = 8


class Line(NamedTuple):
    """What the examples of one true class were called."""

    truth: int
    counts: list[int]
    """By the matrix's `labels`."""
    elsewhere: int
    """Called a class that the matrix leaves out."""
    total: int


class Mistake(NamedTuple):
    truth: int
    called: int
    examples: int


@dataclass(frozen=True)
class Confusion:
    labels: list[int]
    """The columns. Of too many classes, those in the commonest mistakes."""
    lines: list[Line]
    mistakes: list[Mistake]
    """The commonest."""
    is_whole: bool

    @classmethod
    def of(cls, scores: Scores, classes: int) -> Self:
        truth, called = scores.truth[scores.scored].tolist(), scores.label[scores.scored].tolist()
        pairs, totals = Counter(zip(truth, called, strict=True)), Counter(truth)
        mistakes = sorted(
            (Mistake(*pair, count) for pair, count in pairs.items() if pair[0] != pair[1]),
            key=lambda mistake: (-mistake.examples, mistake),
        )
        confused = (label for mistake in mistakes for label in (mistake.truth, mistake.called))
        ranked = dict.fromkeys(chain(confused, sorted(totals), range(classes)))
        labels = sorted([label for label in ranked if label != UNKNOWN][:MAX_CLASSES])
        if UNKNOWN in ranked:
            labels.append(UNKNOWN)
        lines = []
        for label in filter(totals.get, labels):
            counts = [pairs[label, other] for other in labels]
            lines.append(Line(label, counts, totals[label] - sum(counts), totals[label]))
        return cls(labels, lines, mistakes[:MAX_MISTAKES], is_whole=classes <= MAX_CLASSES)

"""When a candidate counts as clearly worse than the live model, or as collapsed."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from adapt.evaluation.estimate import binomial_tail
from adapt.evaluation.metrics import hos

SIGNIFICANCE = 0.05
SMALLEST_DROP = 1.0
"""In points of accuracy. On a large test set, a far smaller drop would be significant."""
SMALLEST_TRAINING_DROP = 25.0
"""Some methods reproduce their training answers exactly, and others that are as good do not."""
SMALLEST_HOS_DROP = 10.0

FEWEST_EXAMPLES = 5
SMALLEST_SHARE = 5.0
"""What was rarer than either of those cannot be said to have collapsed."""
FEWEST_ANSWERS = 8
COLLAPSED_SHARE = 10.0
SHARE_OF_LIVE = 1 / 4
SHARE_OF_ANSWERS = 1 / 10
"""Lower, because questions are picked for being hard, and so overstate what is rare."""


class Outcome(NamedTuple):
    """Two models' right answers on the same examples."""

    examples: int
    both_right: int
    lost: int
    """Examples that only the live model gets right."""
    gained: int

    @classmethod
    def of(cls, marks: Sequence[tuple[bool, bool]]) -> Self:
        return cls(len(marks), *map(marks.count, [(True, True), (True, False), (False, True)]))

    @property
    def accuracies(self) -> tuple[float, float]:
        """The live model's and the candidate's, in percent."""
        live, candidate = (100 * (self.both_right + own) / self.examples for own in (self.lost, self.gained))
        return live, candidate

    def is_worse(self, by: float = SMALLEST_DROP) -> bool:
        """McNemar's exact test, one-sided: were the models equal, a disagreement would be a coin toss."""
        is_significant = binomial_tail(self.lost, self.lost + self.gained, 0.5) < SIGNIFICANCE
        return is_significant and 100 * (self.lost - self.gained) >= by * self.examples


def is_lopsided(known: Outcome, unknown: Outcome, by: float) -> bool:
    """Whether one side has fallen, and the other has not made up for it. HOS weighs the two alike."""
    if not (known.examples and unknown.examples):
        return False
    live, candidate = map(hos, known.accuracies, unknown.accuracies)
    return live - candidate >= max(by, SMALLEST_HOS_DROP) and (known.is_worse() or unknown.is_worse())


def has_collapsed(
    candidate: float,
    live: float | None,
    examples: float,
    answers: Sequence[bool],
    fewest: int = FEWEST_ANSWERS,
) -> bool:
    """Whether the percentage of the pool that the candidate names, or that it rejects, has all but gone.

    `answers` say whether each answer is of that kind. A model with few labels is often far off, so a fall
    from the live model's share is no collapse if the answers, `fewest` or more, bear it out.
    """
    limits = [] if live is None else [(live, examples, SHARE_OF_LIVE)]
    if len(answers) >= fewest:
        limits.append((100 * sum(answers) / len(answers), len(answers), SHARE_OF_ANSWERS))
    is_common = any(share >= max(SMALLEST_SHARE, 100 * FEWEST_EXAMPLES / size) for share, size, _ in limits)
    is_rare = candidate < COLLAPSED_SHARE
    return is_common and is_rare and all(candidate < share * factor for share, _, factor in limits)

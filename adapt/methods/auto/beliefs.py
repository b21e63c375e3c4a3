"""What `auto` makes of the pool: the source's opinion, spread, corrected by the answers and refined."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import one_hot

from adapt.data.rows import UNKNOWN
from adapt.methods.auto.formulas import Regression, prototype_cosines, temperature_scale
from adapt.methods.auto.graph import Graph
from adapt.methods.auto.likeness import Likeness
from adapt.training.task import Answers

CLASS_BANDWIDTH, CLASS_NOISE = 0.6, 0.3
UNKNOWN_BANDWIDTH, UNKNOWN_NOISE = 0.4, 0.1
REFINEMENTS = 4
PROTOTYPE_TEMPERATURE = 0.07
SOURCE_SHARE = 0.4
SHARPNESS = 8.0
"""Turns regression estimates into logits."""
SHARE_SHARPNESS = 6.0
"""The same for self-training, which does better with softer guesses."""


class Beliefs(NamedTuple):
    """For each point, regression estimates of its one-hot class less 1/K, and of "unknown" as 0 or 1."""

    classes: Tensor
    unknown: Tensor

    def shares(self) -> Tensor:
        """N×K: how much of each point belongs to each known class."""
        sharpness = SHARE_SHARPNESS * temperature_scale(self.classes.shape[1]) ** 2
        return (sharpness * self.classes).softmax(dim=1) * (1 - chance(self.unknown))


def chance(estimate: Tensor) -> Tensor:
    """The probability that goes with a regression estimate of 0 or 1."""
    return (SHARPNESS * (estimate - 0.5)).sigmoid()


def infer(
    points: Tensor,
    graph: Graph,
    source: Tensor | None,
    directions: Tensor,
    answers: Answers,
    refinements: int,
    use_likeness: bool,
) -> Beliefs:
    """`source` is the source's probabilities for the points, and `directions` its classes among them."""
    classes, known, rejected = len(directions), answers.known(), answers.labels == UNKNOWN
    named = one_hot(known.labels, classes) - 1 / classes
    naming = Regression(points, known.rows, named, CLASS_BANDWIDTH, CLASS_NOISE)
    rejecting = Regression(points, answers.rows, rejected.float()[:, None], UNKNOWN_BANDWIDTH, UNKNOWN_NOISE)
    # Self-training would hand a cluster to a class that has no example in the source or in the answers.
    unplaced = ~directions.any(dim=1).index_fill(0, known.labels, True)

    def name(probabilities: Tensor) -> Tensor:
        prior = graph.spread(probabilities) - 1 / classes
        return naming.corrected(naming.trust(prior) * prior).masked_fill(unplaced, -1)

    def suspect(beliefs: Beliefs) -> Tensor:
        if not use_likeness:
            return 0 * beliefs.unknown
        likeness = Likeness.of(points, graph, directions, beliefs.shares())
        return likeness.answered(answers.rows, rejected).unknown_probability().unsqueeze(1)

    if source is None:
        source, source_share = points.new_full((len(points), classes), 1 / classes), 0.0
    else:
        source_share = SOURCE_SHARE * naming.trust(graph.spread(source) - 1 / classes)

    beliefs = Beliefs(name(source), points.new_zeros(len(points), 1))
    beliefs = beliefs._replace(unknown=rejecting.corrected(suspect(beliefs)))
    for _ in range(refinements):
        cosines = prototype_cosines(points, beliefs.shares()).masked_fill(unplaced, -1)
        guesses = (cosines / (PROTOTYPE_TEMPERATURE / temperature_scale(classes))).softmax(dim=1)
        beliefs = beliefs._replace(classes=name(guesses.lerp(source, source_share)))
        # Unknown classes are many and mostly unasked, so one answer has to reach its whole cluster.
        neighbours = graph.spread(beliefs.unknown.clamp(0, 1))
        beliefs = beliefs._replace(unknown=rejecting.corrected((suspect(beliefs) + neighbours) / 2))
    return beliefs

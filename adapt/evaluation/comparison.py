"""Which examples may be scored, and a model's figures on them beside source-only's."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from adapt.data.embedded import Embedded
from adapt.data.rows import UNKNOWN, Rows
from adapt.evaluation.metrics import auroc, calibration_error, score
from adapt.evaluation.results import Comparison, Figures
from adapt.evaluation.scores import UNSCORED, Scores
from adapt.utils.names import SKIP_NAME, Lookup, fold

if TYPE_CHECKING:
    from adapt.evaluation.scores import Graph

Labels = NDArray[np.int64]

FRACTIONS = ("ece", "certainty_ece", "auroc")
"""The other figures are percentages."""


def compare(
    head: "Graph",
    source_only: "Graph | None",
    examples: Embedded,
    classes: Sequence[str],
    asked: Collection[str] = (),
    source: Collection[str] = (),
    source_only_features: NDArray[np.float32] | None = None,
) -> tuple[Comparison, Scores]:
    """Both heads' figures on the labelled `examples`, and what `head` makes of each example.

    Copies of the pictures with a digest in `asked` or `source` are not scored; if none is left, the figures
    are empty. `source_only_features` are for a source-only model with another backbone than `head`.
    """
    domain = examples.domain
    truth = class_indices(domain.labels or [SKIP_NAME] * len(domain), classes)
    is_leaked = _among(domain.digests, source) & (truth != UNSCORED)
    truth[is_leaked | _among(domain.digests, asked)] = UNSCORED
    scores, baseline = Scores.of(head, examples.features, truth), None
    if source_only and scores.scored.any():
        features = examples.features if source_only_features is None else source_only_features
        baseline = _rounded(Scores.of(source_only, features, truth))
    comparison = Comparison(
        examples=int(scores.scored.sum()),
        adapted=_rounded(scores),
        source_only=baseline,
        leaked=int(is_leaked.sum()),
    )
    return comparison, scores


def class_indices(names: Sequence[str], classes: Sequence[str]) -> Labels:
    """UNKNOWN for a name that is not a class, and UNSCORED for `skip`."""
    spellings = Lookup(classes)
    found = {name: spellings.find(name) for name in set(names) if fold(name) != SKIP_NAME}
    indices = {name: UNKNOWN if index is None else index for name, index in found.items()}
    return np.array([indices.get(name, UNSCORED) for name in names], np.int64)


def all_figures(scores: Scores, rows: Rows | NDArray[np.bool_]) -> Figures:
    """Those of `score`, the calibration errors and the AUROC, on these rows."""
    part = Scores._make(column[rows] for column in scores)
    figures, right = score(part.label, part.truth), part.label == part.truth
    if (part.truth > UNKNOWN).any():
        figures["ece"] = calibration_error(part.nearest, part.probability, part.truth)
    if len(right):
        # Shifted by one, "unknown" counts as a class like the others.
        figures["certainty_ece"] = calibration_error(part.label + 1, part.certainty, part.truth + 1)
    if right.any() and not right.all():
        figures["auroc"] = auroc(right, part.certainty)
    return figures


def _rounded(scores: Scores) -> Figures:
    figures = all_figures(scores, scores.scored)
    return {name: round(value, 4 if name in FRACTIONS else 2) for name, value in figures.items()}


def _among(digests: Sequence[str], others: Collection[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(set(others).__contains__, digests), np.bool_)

"""The numbers behind the report's charts, which templates/charts.html draws as SVG."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from adapt.data.rows import UNKNOWN, sample
from adapt.evaluation.precision import precision_curve
from adapt.query.groups import Points
from adapt.report.findings import Findings
from adapt.report.flat_map import flatten
from adapt.report.galleries import Group

BINS = 40
MAPPED_SOURCE, MAPPED_TARGET = 400, 700
MAX_NAMED_CLASSES = 12
SMALLEST_NAMED_CLUSTER = 5


class Series(NamedTuple):
    title: str
    colour: str
    data: list[Any]


class Map(NamedTuple):
    """Places are in percent of the width and the height."""

    series: list[Series]
    names: list[Series]
    """Each has one place."""
    radius: float


def ticks(end: float) -> range:
    """At most six round numbers from 0 to `end`."""
    steps = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return range(0, int(end) + 1, next(step for step in steps if end < 6 * step))


def histogram(findings: Findings) -> list[Series]:
    """Stacked counts of the known scores, split by the truth if there is one, else by the model's answer."""
    scores = findings.scores["target"]
    if scores.scored.any():
        parts = [
            ("truly known", "blue", scores.truth > UNKNOWN),
            ("truly unknown", "orange", scores.truth == UNKNOWN),
            ("not scored", "grey", ~scores.scored),
        ]
    else:
        parts = [("known", "blue", scores.label != UNKNOWN), ("rejected", "orange", scores.label == UNKNOWN)]
    series, counts = [], np.zeros(BINS, np.int64)
    for title, colour, chosen in parts:
        if chosen.any():
            counts += np.histogram(scores.known_score[chosen].clip(0, 1), BINS, (0, 1))[0]
            series.append(Series(title, colour, counts.tolist()))
    return series


def precision_against_coverage(findings: Findings, role: str | None) -> list[tuple[float, float]]:
    """On the labelled set that has this `role`, or else on the audit."""
    if role is None:
        return findings.record.assessment.precision_curve
    scores = findings.scores[role]
    return precision_curve(scores.certainty[scores.scored], (scores.label == scores.truth)[scores.scored])


def domain_map(findings: Findings, groups: Sequence[Group]) -> Map:
    target, source, classes = findings.target, findings.comparable_source, findings.record.classes
    rows = sample(np.arange(len(target)), MAPPED_TARGET)
    features = [target.features[rows]]
    if source:
        features.append(source.features[sample(np.arange(len(source)), MAPPED_SOURCE)])
    plane = flatten(np.concatenate(features), findings.memo).astype(np.float64)
    spread = np.ptp(plane, axis=0).clip(1e-9)
    percent = (50 + 86 * (plane - plane.min(axis=0) - spread / 2) / spread).round(1)
    places, source_places = np.split(percent, [len(rows)])
    labels = findings.scores["target"].label[rows]
    parts = (
        ("source", "grey", source_places),
        ("target, known", "blue", places[labels != UNKNOWN]),
        ("target, rejected", "orange", places[labels == UNKNOWN]),
    )
    named = classes if len(classes) <= MAX_NAMED_CLASSES else []
    clusters = [(name, "blue", places[labels == label]) for label, name in enumerate(named)]
    clusters += [(group.letter, "orange", places[np.isin(rows, group.rows)]) for group in groups]
    return Map(
        series=[Series(title, colour, points.tolist()) for title, colour, points in parts if len(points)],
        names=[
            Series(name, colour, _central(points))
            for name, colour, points in clusters
            if len(points) >= SMALLEST_NAMED_CLUSTER
        ],
        radius=round(float(np.clip(42 / np.sqrt(len(rows)), 2, 4)), 1),
    )


def _central(points: Points) -> list[float]:
    """The point nearest to the median, since the median itself may fall between two islands."""
    return points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()].tolist()

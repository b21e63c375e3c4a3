"""The report's charts, each an SVG data URI."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from adapt.data.rows import UNKNOWN, sample
from adapt.data.thumbnails import data_uri
from adapt.evaluation.results import TITLES, Comparison
from adapt.report.findings import Findings
from adapt.report.galleries import Group
from adapt.report.geometry import Points, flatten

INK, MUTED, LINE, GREY, BLUE, ORANGE = "#1b2230", "#5d6778", "#e3e6ec", "#b4bbc8", "#2b5fd9", "#d9730d"

STYLE: dict[Any, Any] = {
    # The browser draws the text, so that every script has its glyphs.
    "svg.fonttype": "none",
    "svg.hashsalt": "acclimate",
    "text.parse_math": False,
    "font.sans-serif": ["Inter", "Segoe UI", "Helvetica Neue", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "text.color": INK,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": LINE,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "legend.columnspacing": 1.1,
    "legend.frameon": False,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.4,
}

BINS = 40
MAPPED_SOURCE, MAPPED_TARGET = 400, 700
MAX_NAMED_CLASSES = 12
NAME_LENGTH = 16


def learning_curve(curve: dict[str, list[float]], comparison: Comparison) -> str:
    axes = _axes(height=2.9)
    # The two often coincide, so the one below is broader.
    for key, colour, width in (("hos", GREY, 4), ("accuracy", BLUE, 1.5)):
        if key in curve:
            style: dict[str, Any] = {"color": colour, "lw": width, "ms": width + 2.5, "clip_on": False}
            axes.plot(curve["labels"], curve[key], "o-", label=TITLES[key], **style)
    if comparison.source_only:
        level = comparison.source_only["accuracy"]
        axes.axhline(level, color=BLUE, linestyle=":", linewidth=1.2, label="source-only accuracy")
    most = max(*curve["labels"], 1)
    axes.set(xlabel="Labels", ylabel="Percent", xlim=(-0.03 * most, 1.03 * most), ylim=(0, 100))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return _svg(axes)


def known_scores(findings: Findings) -> str:
    """Coloured by the truth where there is one, and else by the model's answer."""
    scores, threshold = findings.scores["target"], findings.results.threshold
    if scores.scored.any():
        parts = [
            ("truly known", BLUE, scores.truth > UNKNOWN),
            ("truly unknown", ORANGE, scores.truth == UNKNOWN),
            ("not scored", GREY, ~scores.scored),
        ]
    else:
        parts = [("known", BLUE, scores.label != UNKNOWN), ("rejected", ORANGE, scores.label == UNKNOWN)]
    axes, edges, below = _axes(height=3.5), np.linspace(0, 1, BINS + 1), np.zeros(BINS)
    for title, colour, chosen in parts:
        if chosen.any():
            above = below + np.histogram(scores.known_score[chosen].clip(0, 1), edges)[0]
            axes.stairs(above, edges, baseline=below, fill=True, color=colour, linewidth=0, label=title)
            below = above
    if threshold:
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=1)
        side, gap = ("left", 0.015) if threshold < 0.7 else ("right", -0.015)
        text = f"threshold {threshold:.3g}"
        axes.text(threshold + gap, 0.99, text, ha=side, va="top", transform=axes.transAxes)
    axes.set(xlabel="Known score", ylabel="Examples", xlim=(0, 1), ylim=(0, 1.12 * below.max()))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _svg(axes)


def domain_map(findings: Findings, groups: Sequence[Group]) -> str:
    target, source = findings.target, findings.comparable_source
    rows = sample(np.arange(len(target)), MAPPED_TARGET)
    features = [target.features[rows]]
    if source:
        features.append(source.features[sample(np.arange(len(source)), MAPPED_SOURCE)])
    places, source_places = np.split(flatten(np.concatenate(features)), [len(rows)])
    labels = findings.scores["target"].label[rows]

    axes, size = _axes(height=3.5), float(np.clip(60 / np.sqrt(len(rows)), 3, 6))
    for title, colour, points in (
        ("source", GREY, source_places),
        ("target, known", BLUE, places[labels != UNKNOWN]),
        ("target, rejected", ORANGE, places[labels == UNKNOWN]),
    ):
        if len(points):
            axes.plot(*points.T, "o", color=colour, ms=size, mew=0, alpha=0.8, label=title)
    if len(findings.record.classes) <= MAX_NAMED_CLASSES:
        for label, name in enumerate(findings.record.classes):
            _name_cluster(axes, places, labels == label, name, BLUE)
    for group in groups:
        _name_cluster(axes, places, np.isin(rows, group.rows), group.letter, ORANGE)
    axes.margins(0.07)
    axes.set_axis_off()
    return _svg(axes, marker_scale=6 / size)


def _name_cluster(axes: Axes, places: Points, members: NDArray[np.bool_], name: str, colour: str) -> None:
    """Above the member nearest to the median, since the median itself may fall between two islands."""
    if members.sum() < 5:
        return
    points = places[members]
    x, y = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    text = "".join(filter(str.isprintable, name))
    text = text if len(text) <= NAME_LENGTH else f"{text[: NAME_LENGTH - 1]}…"
    box = {"boxstyle": "round,pad=0.22", "facecolor": "white", "edgecolor": colour, "linewidth": 0.8}
    style: dict[str, Any] = {"ha": "center", "size": 7.5, "bbox": box, "in_layout": False}
    axes.annotate(text, (x, y), (0, 9), textcoords="offset points", **style)


def _axes(height: float) -> Axes:
    return Figure(figsize=(5.2, height), layout="constrained").add_subplot()


def _svg(axes: Axes, marker_scale: float = 1) -> str:
    figure, svg = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.legend(loc="outside upper left", ncols=3, markerscale=marker_scale, borderaxespad=0.2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return data_uri("image/svg+xml", svg.getvalue())

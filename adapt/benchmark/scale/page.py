"""The measurements as a Markdown page."""

from collections.abc import Sequence

import numpy as np

from adapt.benchmark.markdown import machine, table
from adapt.benchmark.scale import features, images
from adapt.benchmark.scale.commands import Cost
from adapt.benchmark.scale.mixture import CLUSTERS

FEATURE_COLUMNS = ("Pool", "Classes", "`dvc repro`", "HOS", "Source only", "model.onnx", "One example")
IMAGE_COLUMNS = ("Files", "Scan", "`init`, with hashing", "Embed", "Unchanged `dvc repro`", "1% more files")


def page(pools: Sequence[features.Outcome], folders: Sequence[images.Outcome], command: str) -> str:
    parts = [
        "# Large pools",
        f"Made by `{command}` on {machine()}. [Scale](../scale.md) says how large pools are handled.",
        "Times are wall-clock, of one run. Memory is the most that a command's processes held together, "
        "looked at ten times a second, and counts the pages of mapped files.",
        "## Generated features",
        table(FEATURE_COLUMNS, map(feature_row, pools)),
        f"`auto` with {features.LABELS} labels in {features.ROUNDS} simulated rounds, from a new workspace "
        f"through every stage. HOS is on {features.HELD_OUT:,} held-out examples, the same for every pool "
        f"of those classes. With a ±, it is the mean and standard deviation of {len(pools[0].hos)} seeds; "
        "all else is the first seed's. Half as many classes again are unknown.",
        f"Each class is a mixture of {CLUSTERS} clusters, and classes and clusters have log-normal sizes. "
        "Classes come in look-alike pairs, and each moves its own way between the domains. The covariances "
        "and lengths of all these offsets are fitted to DINOv2-S's 384 features of Office-31's webcam and "
        "amazon photos. Its accuracy shows whether size costs anything, and is no forecast for real images.",
        "## Image files",
        table(IMAGE_COLUMNS, map(image_row, folders)),
        f"Generated {images.SIDE}-pixel JPEGs and `small-cnn`, so that the network's time does not hide the "
        "rest. The files are in the page cache. Scanning is the `fingerprint` stage, and the last column is "
        "`dvc repro embed` after the files were added.",
    ]
    return "\n\n".join(parts) + "\n"


def feature_row(outcome: features.Outcome) -> list[str]:
    return [
        f"{outcome.pool:,}",
        f"{outcome.classes:,}",
        _cost(outcome.cost),
        f"{np.mean(outcome.hos):.1f}" + (f" ± {np.std(outcome.hos):.1f}" if outcome.hos[1:] else ""),
        f"{outcome.source_only:.1f}",
        f"{outcome.model_bytes / 1e6:.1f} MB",
        f"{1000 * outcome.latency:.1f} ms",
    ]


def image_row(outcome: images.Outcome) -> list[str]:
    return [f"{outcome.files:,}", *map(_cost, outcome[1:])]


def _cost(cost: Cost) -> str:
    return f"{cost.seconds:.0f} s, {cost.memory / 1e9:.2f} GB"

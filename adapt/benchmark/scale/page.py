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
        f"Made by `{command}` on {machine()}.",
        "Costs are one run's wall-clock time and peak memory, including mapped files.",
        "## Generated features",
        table(FEATURE_COLUMNS, map(feature_row, pools)),
        f"`auto` gets {features.LABELS} labels in {features.ROUNDS} simulated rounds. HOS is on "
        f"{features.HELD_OUT:,} held-out examples; ± is the standard deviation of {len(pools[0].hos)} seeds. "
        "A third of the target's classes are unknown.",
        f"Each class mixes {CLUSTERS} clusters, fitted to DINOv2-S features of Office-31. The accuracy shows "
        "whether size costs anything; it is no forecast for real images.",
        "## Image files",
        table(IMAGE_COLUMNS, map(image_row, folders)),
        f"These are generated {images.SIDE}-pixel JPEGs in the page cache, embedded by `small-cnn`. "
        "The last column is `dvc repro embed`.",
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

"""Carrying out the scale benchmark's cases, each in a temporary folder."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import nn

from adapt.benchmark.problems import Problems
from adapt.benchmark.runs import Run
from adapt.benchmark.scale import features, images
from adapt.benchmark.scale.mixture import Labelled, Variation
from adapt.benchmark.scale.page import feature_row, image_row
from adapt.utils.console import say


def real_variation(data: Path | None) -> Variation:
    problem = Problems(data).of(
        Run.of({"suite": "office31", "task": "webcam->amazon", "seed": 0, "protocol": "rest"})
    )
    source, pool = problem.task.source, problem.task.pool
    assert source is not None
    before, after = (samples.features(nn.Identity()).cpu().numpy() for samples in (source.samples, pool))
    return Variation.of(Labelled(before, source.labels.cpu().numpy()), Labelled(after, problem.answers))


def measure_pools(real: Variation, cases: Sequence[tuple[int, int, int]]) -> list[features.Outcome]:
    """A case is a pool's size, its number of known classes, and a number of seeds."""
    outcomes = []
    for pool, classes, seeds in cases:
        say(f"A pool of {pool:,} with {classes:,} classes")
        with TemporaryDirectory() as folder:
            outcomes.append(features.measure(Path(folder), real, pool, classes, seeds))
        say(" | ".join(feature_row(outcomes[-1])))
    return outcomes


def measure_folders(sizes: Sequence[int]) -> list[images.Outcome]:
    outcomes = []
    for files in sizes:
        say(f"A folder of {files:,} images")
        with TemporaryDirectory() as folder:
            outcomes.append(images.measure(Path(folder), files))
        say(" | ".join(image_row(outcomes[-1])))
    return outcomes

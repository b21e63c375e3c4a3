"""The whole pipeline on a generated pool of features."""

import json
import timeit
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adapt.benchmark.scale.commands import Cost, run
from adapt.benchmark.scale.mixture import Labelled, Variation, domains
from adapt.data.tables import write_table
from adapt.evaluation.metrics import score
from adapt.utils.streams import chunks
from adapt.workspace import layout
from serve.inference.model import Model

LABELS, ROUNDS = 500, 5
SOURCE_SIZE, FEWEST_A_CLASS = 5000, 20
HELD_OUT = 10_000


class Outcome(NamedTuple):
    pool: int
    classes: int
    cost: Cost
    """Of the first seed's `dvc repro`."""
    hos: list[float]
    """On the held-out set, for each seed."""
    source_only: float
    model_bytes: int
    latency: float
    """Seconds for one example."""


def measure(folder: Path, real: Variation, pool: int, classes: int, seeds: int) -> Outcome:
    """Half as many classes again are unknown. The source and the held-out set do not depend on `pool`."""
    held_out = _write_data(folder, real, pool, classes)
    work = folder / "work"
    data = [f"--{role}=../{role}.npz" for role in ("source", "target", "test")]
    run(
        work,
        "acclimate",
        "init",
        ".",
        *data,
        "--truth=../truth.csv",
        f"--budget={LABELS}",
        f"--rounds={ROUNDS}",
    )
    cost = run(work, "dvc", "repro")
    figures = json.loads((work / layout.METRICS).read_bytes())["test"]
    size, latency = (work / layout.MODEL).stat().st_size, _latency(work, held_out)
    hos = [figures["adapted"]["hos"]]
    for seed in range(1, seeds):
        params = work / layout.PARAMS
        params.write_text(params.read_text().replace(f"seed: {seed - 1}\n", f"seed: {seed}\n"))
        run(work, "dvc", "repro", "export")
        hos.append(_hos(work, held_out, classes))
    return Outcome(pool, classes, cost, hos, figures["source_only"]["hos"], size, latency)


def _write_data(folder: Path, real: Variation, pool: int, classes: int) -> Labelled:
    rng = np.random.default_rng(0)
    source, target = domains(real, classes, classes // 2, rng)
    labelled = {"source": source.draw(max(SOURCE_SIZE, FEWEST_A_CLASS * classes), rng)}
    labelled["test"] = target.draw(HELD_OUT, rng)
    for role, (features, labels) in labelled.items():
        np.savez(folder / f"{role}.npz", features=features, labels=list(map(_name, labels)))
    features, labels = target.draw(pool, rng)
    np.savez(folder / "target.npz", features=features)
    write_table(folder / "truth.csv", ("id", "label"), enumerate(map(_name, labels)))
    return labelled["test"]


def _name(label: int) -> str:
    """Names sort as the numbers do, so a model's class indices are the generated labels."""
    return f"class{label:06}"


def _hos(work: Path, held_out: Labelled, classes: int) -> float:
    model = Model(work / layout.MODEL, "cpu")
    predicted = [model.run(np.stack(rows))["label"] for rows in chunks(held_out.features, 512)]
    return score(np.concatenate(predicted), np.where(held_out.labels < classes, held_out.labels, -1))["hos"]


def _latency(work: Path, held_out: Labelled) -> float:
    model = Model(work / layout.MODEL, "cpu")
    return float(np.median(timeit.repeat(lambda: model.run(held_out.features[:1]), number=1, repeat=200)))

"""Runs the simulations, and writes their page."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from adapt.benchmark import markdown
from adapt.benchmark.problems import Problem, Problems
from adapt.benchmark.production import own_model, promises, traffic
from adapt.benchmark.runs import Run
from adapt.benchmark.scoring import carry_out
from adapt.config.params import DINOV2, SIGLIP
from adapt.utils.console import say

BACKBONES = {"SigLIP-B": SIGLIP, "DINOv2-S": DINOV2}
SETS = {
    "Grocery": ("grocery", "catalogue->store"),
    "Grocery, open": ("grocery-open", "catalogue->store"),
    "Waste, open": ("waste-open", "trashnet->web"),
    "Characters": ("characters", "fonts->street"),
    "Office-31, amazon": ("office31", "webcam->amazon"),
}
OTHER_TRAFFIC = {
    "Grocery": {"the later visit": "catalogue->later"},
    "Office-31, amazon": {"webcam": "dslr->webcam", "dslr": "webcam->dslr"},
}
AUDITS, STREAMS = 200, 100
"""For each row, over all seeds."""

Rows = dict[str, list[Any]]


def production_page(data: Path | None, seeds: int) -> str:
    problems, tables = Problems(data), defaultdict[str, Rows](lambda: defaultdict(list))
    for (name, backbone), title, seed in product(BACKBONES.items(), SETS, range(seeds)):
        problem, row = problems.of(_run(*SETS[title], backbone, seed)), f"{title}, {name}"
        steps, audits = list(promises.rounds(problem)), math.ceil(AUDITS / seeds)
        few, more = (_nearest(steps, share * len(problem.task.pool)) for share in (0.05, 0.1))
        tables["intervals"][row].extend(promises.intervals(problem, few, audits))
        tables["promises"][row].extend(promises.operating_points(problem, more, audits))
        tables["advice"][row].append(promises.followed_advice(problem, steps))
        streams = {"held out": problem.unseen}
        for other, task in OTHER_TRAFFIC.get(title, {}).items():
            streams[other] = problems.of(_run(SETS[title][0], task, backbone, seed)).task.pool
        for other, samples in streams.items():
            rings = traffic.alarms(
                few.model, problem.task, samples.features(nn.Identity()), math.ceil(STREAMS / seeds)
            )
            tables["drift"][f"{row}: {other}"].extend([100 * one] for one in rings)
        if backbone == SIGLIP:
            tables["own"][title].append(list(_own_model(problems, problem, title, seed)))
        say(f"{row}, seed {seed}")
    promised = [
        f"{precision:.0%}: {what}" for precision, _ in promises.PROMISES for what in ("holds", "coverage")
    ]
    return (
        (files(__package__) / "page.md")
        .read_text(encoding="utf-8")
        .format(
            seeds=seeds,
            intervals=_means(
                ("Clopper–Pearson: holds", "width", "Ours: holds", "width"), tables["intervals"], total=True
            ),
            promises=_means(promised, tables["promises"], total=True),
            advice=_advice(tables["advice"]),
            drift=_means(["Streams with an alarm"], tables["drift"]),
            own=_means(("Its own features", "SigLIP-B", "SigLIP-B, with codes for names"), tables["own"]),
        )
    )


def _run(suite: str, task: str, backbone: str, seed: int) -> Run:
    settings = {"suite": suite, "task": task, "backbone": backbone, "seed": seed}
    return Run.of(settings | {"protocol": "held-out", "precision": "int8"})


def _nearest(steps: list[promises.Step], labels: float) -> promises.Step:
    return min(steps, key=lambda step: abs(len(step.answers) - labels))


def _own_model(problems: Problems, stronger: Problem, title: str, seed: int) -> Iterator[float]:
    run = _run(*SETS[title], DINOV2, seed)
    taught = own_model.taught_by(own := own_model.as_own_model(problems.of(run)), stronger)
    for problem in (own, taught, replace(taught, task=replace(taught.task, names=None))):
        yield carry_out(run, problem).figures["headline"]


def _means(header: Iterable[str], rows: Rows, total: bool = False) -> str:
    rows = rows | ({"All": [one for runs in rows.values() for one in runs]} if total else {})
    cells = ([title, *(f"{value:.1f}" for value in np.mean(runs, axis=0))] for title, runs in rows.items())
    return markdown.table(["", *header], cells)


def _advice(rows: Rows) -> str:
    def cells(title: str, runs: list[tuple[int, float] | None]) -> list[str]:
        stops = [one for one in runs if one]
        labels = f"{np.median([count for count, _ in stops]):.0f}" if stops else "–"
        return [title, f"{len(stops)} of {len(runs)}", labels, f"{sum(gain <= 2 for _, gain in stops)}"]

    rows = rows | {"All": [one for runs in rows.values() for one in runs]}
    header = ("", "Runs told to stop", "Labels by then, median", "Of those, within 2 points")
    return markdown.table(header, (cells(*row) for row in rows.items()))

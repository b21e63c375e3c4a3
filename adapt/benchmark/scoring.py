"""Carrying out one run, and scoring its final model."""

import functools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.rounds import simulate
from adapt.benchmark.problems import Predictions, Problem, Stage
from adapt.benchmark.runs import PEERS, Run
from adapt.benchmark.store import Result
from adapt.config.params import OpenSet
from adapt.data.rows import Rows
from adapt.evaluation.metrics import calibration_error, score
from adapt.evaluation.scores import Scores
from adapt.export.tracing import trace_head
from adapt.methods.needs import Situation, check_needs
from adapt.methods.source_only import SourceOnly
from adapt.query.budget import Budget
from adapt.training.task import Answer, Task
from serve.errors import InputError


def carry_out(run: Run, problem: Problem, with_curve: bool = False) -> Result:
    curve, seconds = [], []
    try:
        start = time.process_time()
        for answers, predict in _stages(run, problem):
            seconds.append(time.process_time() - start)
            if with_curve:
                rows = scored_rows(run, problem, answers)
                curve.append((len(answers), headline(score(predict().label[rows], problem.truth[rows]))))
            start = time.process_time()
        rows = scored_rows(run, problem, answers)
    except InputError as error:
        return Result(refusal=str(error))
    figures = _figures(problem, answers, predict(), rows) | {"seconds": float(np.mean(seconds))}
    if _source_size(problem.task) == problem.task.feature_size(problem.task.pool):
        untouched = replace(problem.task, open_set=OpenSet(enabled=run.open_set.enabled))
        labels = exported_predictions(Algorithm(SourceOnly()).fit(untouched), problem).label
        figures["gap"] = figures["headline"] - headline(score(labels[rows], problem.truth[rows]))
    return Result(figures=figures, curve=curve or None)


def scored_rows(run: Run, problem: Problem, answers: Sequence[Answer]) -> Rows:
    """The unseen rows and, under the protocol `rest`, the pool's rows that were never labelled."""
    first = 0 if run.protocol == "rest" else len(problem.task.pool)
    rows = np.setdiff1d(np.arange(first, len(problem.truth)), [answer.row for answer in answers])
    if not len(rows):
        raise InputError("no image is left to score; lower the budget, or use the protocol held-out")
    return rows


def headline(figures: dict[str, float]) -> float:
    """HOS where both known and unknown examples were scored, and else accuracy."""
    return figures.get("hos", figures["accuracy"])


def exported_predictions(model: Fitted, problem: Problem) -> Predictions:
    features = problem.task.pool.features(model.backbone).cpu().numpy()
    if len(problem.unseen):
        features = np.concatenate([features, problem.unseen.features(model.backbone).cpu().numpy()])
    scores = Scores.of(trace_head(model.head, features.shape[1]), features, problem.truth)
    return Predictions(scores.label, scores.nearest, scores.probability)


def _stages(run: Run, problem: Problem) -> Iterator[Stage]:
    task = problem.task
    budget = Budget.of(run.query(), len(task.pool))
    if run.method in PEERS:
        from adapt.benchmark.peers import peer_stages

        yield from peer_stages(run, problem, budget)
        return
    algorithm = run.algorithm()
    labelled = {answer.label for answer in problem.given}
    situation = Situation(
        has_source_data=task.source is not None,
        source_size=_source_size(task),
        target_size=task.feature_size(task.pool),
        unlabelled_classes=[name for label, name in enumerate(problem.classes) if label not in labelled],
        finetune=run.finetune,
        known_loss=run.open_set.known_loss is not None,
    )
    check_needs(run.method, algorithm.method, situation)
    for answers, model in simulate(algorithm, task, budget, problem.oracle, problem.given):
        yield answers, functools.partial(exported_predictions, model, problem)


def _source_size(task: Task) -> int:
    return int(task.source_model.classifier.feature_size)  # type: ignore[arg-type]


def _figures(
    problem: Problem, answers: Sequence[Answer], predictions: Predictions, rows: Rows
) -> dict[str, float]:
    labels, nearest, probability = predictions
    truth = problem.truth[rows]
    figures = score(labels[rows], truth)
    figures |= {"headline": headline(figures), "labels": len(answers)}
    if (truth >= 0).any():
        figures["ece"] = calibration_error(nearest[rows], probability[rows], truth)
    if audit := [labels[answer.row] == answer.label for answer in answers if answer.kind == "audit"]:
        from adapt.evaluation.estimate import audit_estimate  # scipy.stats takes a second to load.

        estimate = audit_estimate(int(sum(audit)), len(audit))
        figures["coverage"] = 100.0 * (estimate.low <= figures["accuracy"] <= estimate.high)
        figures["width"] = estimate.high - estimate.low
    return figures

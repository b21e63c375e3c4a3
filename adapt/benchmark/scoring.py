"""Carrying out one run, and scoring its final model."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.assessment import verdicts_of
from adapt.active.rounds import simulate
from adapt.benchmark.peers import PEERS
from adapt.benchmark.problems import Problem
from adapt.benchmark.runs import Run
from adapt.benchmark.store import Result
from adapt.config.params import OpenSet
from adapt.data.rows import Rows
from adapt.evaluation.audit import Certainty
from adapt.evaluation.comparison import all_figures
from adapt.evaluation.estimate import audit_estimate, stratified_estimate
from adapt.evaluation.metrics import score
from adapt.evaluation.scores import Scores
from adapt.export.tracing import trace_head
from adapt.methods.needs import Situation, Unsuitable, check_needs
from adapt.methods.source_only import SourceOnly
from adapt.openset.self_tuned import top_known
from adapt.query.budget import Budget
from adapt.training.task import Answer


def carry_out(run: Run, problem: Problem, with_curve: bool = False) -> Result:
    """A method that does not suit the data gives a refusal. Any other error is raised, since it may pass."""
    task, algorithm, curve, seconds = problem.task, run.algorithm(), [], []
    situation = _situation(run, problem)
    try:
        check_needs(run.method, algorithm.method, situation)
        budget, start = Budget.of(run.query(), len(task.pool)), time.process_time()
        for answers, model in simulate(algorithm, task, budget, problem.oracle, problem.given):
            seconds.append(time.process_time() - start)
            rows = scored_rows(run, problem, answers)
            if with_curve:
                labels = predictions(model, problem, run.method in PEERS).label
                curve.append((len(answers), headline(score(labels[rows], problem.truth[rows]))))
            start = time.process_time()
    except Unsuitable as error:
        return Result(refusal=str(error))
    final = (problem.tune and problem.tune(task.with_answers(answers))) or (model, problem)
    figures = _figures(scores := predictions(*final, run.method in PEERS), answers, rows)
    if audit := [answer for answer in answers if answer.kind == "audit"]:
        figures |= _audit_figures(
            scores, audit, verdicts_of(model, task.with_answers(answers), []).strata, figures["accuracy"]
        )
    if problem.tune:
        seconds = [sum(seconds) + time.process_time() - start]
    if situation.source_size == situation.target_size:
        untouched = replace(task, open_set=OpenSet(enabled=run.open_set.enabled))
        labels = predictions(Algorithm(SourceOnly()).fit(untouched), problem).label
        figures["gap"] = figures["headline"] - headline(score(labels[rows], problem.truth[rows]))
    return Result(figures=figures | {"seconds": float(np.mean(seconds))}, curve=curve or None)


def scored_rows(run: Run, problem: Problem, answers: Sequence[Answer]) -> Rows:
    """The unseen rows and, under the protocol `rest`, the pool's rows that were never labelled."""
    first = 0 if run.protocol == "rest" else len(problem.task.pool)
    rows = np.setdiff1d(np.arange(first, len(problem.truth)), [answer.row for answer in answers])
    if not len(rows):
        raise Unsuitable("no image is left to score; lower the budget, or use the protocol held-out")
    return rows


def headline(figures: dict[str, float]) -> float:
    """HOS where both known and unknown examples were scored, and else accuracy."""
    return figures.get("hos", figures["accuracy"])


def predictions(model: Fitted, problem: Problem, peer: bool = False) -> Scores:
    """For the pool's rows and then the unseen ones, from the exported head."""
    features = torch.cat(
        [part.features(model.backbone) for part in (problem.task.pool, problem.unseen) if part]
    )
    if not peer:
        return Scores.of(trace_head(model.head, features.shape[1]), features.cpu().numpy(), problem.truth)
    # A peer cannot be exported, and its certainty is its top probability.
    evidence, outputs = model.head.classifier(features), model.head(features)
    probability, nearest = evidence.probabilities.max(dim=1)
    columns = outputs.label, nearest, probability, outputs.known_score, outputs.threshold, outputs.query_score
    top = top_known(evidence).maximum(evidence.unknown).cpu().numpy()
    return Scores._make([*(column.cpu().numpy() for column in columns), problem.truth, top])


def _situation(run: Run, problem: Problem) -> Situation:
    task, labelled = problem.task, {answer.label for answer in problem.given}
    return Situation(
        has_source_data=task.source is not None,
        source_size=int(task.source_model.classifier.feature_size),  # type: ignore[arg-type]
        target_size=task.feature_size(task.pool),
        unlabelled_classes=[name for label, name in enumerate(problem.classes) if label not in labelled],
        finetune=problem.task.finetune,
        known_loss=run.open_set.known_loss is not None,
    )


def _figures(scores: Scores, answers: Sequence[Answer], rows: Rows) -> dict[str, float]:
    figures = all_figures(scores, rows)
    return figures | {"headline": headline(figures), "labels": len(answers)}


def _audit_figures(
    scores: Scores, audit: list[Answer], strata: Certainty, accuracy: float
) -> dict[str, float]:
    rows = [answer.row for answer in audit]
    right = scores.label[rows] == [answer.label for answer in audit]
    if len(strata):
        _, low, high = stratified_estimate(scores.certainty[rows], right, strata)
    else:
        _, low, high = audit_estimate(int(right.sum()), len(right))
    return {"coverage": 100.0 * (low <= accuracy <= high), "width": high - low}

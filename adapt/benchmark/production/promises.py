"""The interval, the operating point and the advice, against the truth."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from adapt.active.algorithm import Algorithm, Fitted
from adapt.active.assessment import expected_gain, verdicts_of
from adapt.benchmark.problems import Problem
from adapt.evaluation.estimate import audit_estimate, stratified_estimate
from adapt.evaluation.precision import review_cut
from adapt.evaluation.results import Advice
from adapt.methods.auto import Auto
from adapt.training.task import Answer

AUTO = Algorithm(Auto())
RESERVED, MOST_LABELLED = 0.3, 0.6
"""Shares of the pool. Audits are drawn from the first, which is never queried."""
FIRST_LABELS = 12
ESTIMATE_AUDIT = 30
PROMISES = ((0.9, 100), (0.95, 200))
"""A precision, and the audit that it gets."""


class Step(NamedTuple):
    answers: list[Answer]
    model: Fitted


def rounds(problem: Problem) -> Iterator[Step]:
    """Each has √2 times the labels of the one before it."""
    task, answers = problem.task, list[Answer]()
    model = AUTO.fit(task)
    for number in range(100):
        if (total := round(FIRST_LABELS * 2 ** (number / 2))) > MOST_LABELLED * len(task.pool):
            return
        asked = {*_reserve(problem), *(one.row for one in answers)}
        rows = AUTO.select(task.with_answers(answers), model, asked, total - len(answers), total)
        answers = answers + [Answer(row, problem.oracle(row), number + 1) for row in rows]
        yield Step(answers, model := AUTO.fit(task.with_answers(answers)))


def intervals(problem: Problem, step: Step, audits: int) -> np.ndarray:
    """For each audit: whether Clopper and Pearson's interval holds the accuracy, its width, and ours."""
    certainty, right, strata = _audited(problem, step)
    outcomes = []
    for rows in np.random.default_rng(problem.task.seed).integers(len(right), size=(audits, ESTIMATE_AUDIT)):
        plain = audit_estimate(int(right[rows].sum()), len(rows))
        both = plain, stratified_estimate(certainty[rows], right[rows], strata)
        outcomes.append(
            [part for _, low, high in both for part in (low <= 100 * right.mean() <= high, high - low)]
        )
    return np.array(outcomes) * [100, 1, 100, 1]


def operating_points(problem: Problem, step: Step, audits: int) -> np.ndarray:
    """For each audit and promise, in percent: whether it holds on held-out images, and their coverage."""
    (certainty, right, _), (new_certainty, new_right) = (
        _audited(problem, step),
        _held_out(problem, step.model),
    )
    rng, outcomes = np.random.default_rng(problem.task.seed), []
    for _ in range(audits):
        for precision, size in PROMISES:
            rows = rng.integers(len(right), size=size)
            accepted = new_certainty >= review_cut(certainty[rows], right[rows], precision)
            outcomes += [not accepted.any() or new_right[accepted].mean() >= precision, accepted.mean()]
    return 100 * np.array(outcomes).reshape(audits, -1)


def followed_advice(problem: Problem, steps: list[Step]) -> tuple[int, float] | None:
    """The labels at the first "stop", and the points that twice as many give. None if it comes too late."""
    for (answers, model), twice in zip(steps, steps[2:], strict=False):
        gain = expected_gain(AUTO, model, problem.task, answers)
        assert gain is not None
        if not Advice.of(len(answers), gain, []).go_on:
            now, later = (_held_out(problem, one)[1].mean() for one in (model, twice.model))
            return len(answers), 100 * float(later - now)
    return None


def _reserve(problem: Problem) -> range:
    return range(round((1 - RESERVED) * len(problem.task.pool)), len(problem.task.pool))


def _audited(problem: Problem, step: Step) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    verdicts = verdicts_of(step.model, problem.task.with_answers(step.answers), _reserve(problem))
    return verdicts.certainty, verdicts.label == problem.truth[verdicts.rows], verdicts.strata


@torch.no_grad()
def _held_out(problem: Problem, model: Fitted) -> tuple[np.ndarray, np.ndarray]:
    outputs = model.head(problem.unseen.features(model.backbone))
    return outputs.certainty.cpu().numpy(), outputs.label.cpu().numpy() == problem.truth[
        len(problem.task.pool) :
    ]

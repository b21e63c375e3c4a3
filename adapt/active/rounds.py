"""The rounds. A simulated run and a person's run differ only in who answers `next_batch`."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from adapt.active.algorithm import Algorithm, Fitted
from adapt.data.labels import Kind
from adapt.query.budget import Budget, spent
from adapt.training.task import Answer, Task

Oracle = Callable[[int], int]
"""The answer for a row of the pool."""


class Question(NamedTuple):
    row: int
    round: int
    kind: Kind


class Step(NamedTuple):
    answers: list[Answer]
    model: Fitted
    """The model for those answers that picked the next batch; in the last step, the final model."""


def is_finished(algorithm: Algorithm, task: Task, answers: Sequence[Answer], budget: Budget) -> bool:
    all_spent = spent(answer.kind for answer in answers) >= budget.total
    return all_spent or len(answers) == len(task.pool) or not algorithm.method.takes_labels


def next_batch(
    algorithm: Algorithm, task: Task, answers: Sequence[Answer], budget: Budget, model: Fitted
) -> list[Question]:
    """What is left of the current round, as `model` picks it. An audit's questions come first."""
    number, count = budget.next_round(spent(answer.kind for answer in answers))
    if number < (latest := max((answer.round for answer in answers), default=0)):
        number = latest + 1  # The budget has been raised.
    asked = {answer.row for answer in answers}
    count = min(count, len(task.pool) - len(asked))
    owed = budget.audit - sum(answer.kind == "audit" for answer in answers)
    # Not the pool's first rows: a large pool is fitted on those, and they score better than the rest.
    free = (
        int(row) for row in np.random.default_rng(task.seed).permutation(len(task.pool)) if row not in asked
    )
    audit = list(islice(free, max(min(owed, count), 0)))
    picks = []
    if count > len(audit):
        picks = algorithm.select(
            task.with_answers(answers),
            model,
            asked.union(audit),
            count - len(audit),
            budget.total - budget.audit,
        )
    return [Question(row, number, "audit") for row in audit] + [
        Question(row, number, "query") for row in picks
    ]


def simulate(
    algorithm: Algorithm, task: Task, budget: Budget, oracle: Oracle, given: Sequence[Answer] = ()
) -> Iterator[Step]:
    """One step before each round, and a last one with the final model."""
    answers = list(given)
    while not is_finished(algorithm, task, answers, budget):
        informed = task.with_answers(answers)
        model = algorithm.query_model(informed) or algorithm.fit(informed)
        yield Step(answers, model)
        batch = next_batch(algorithm, task, answers, budget, model)
        answers = answers + [Answer(row, oracle(row), number, kind) for row, number, kind in batch]
    yield Step(answers, algorithm.fit(task.with_answers(answers)))


def draw_shots(oracle: Oracle, pool_size: int, classes: int, shots: int) -> list[Answer]:
    """The first `shots` rows of each known class in the shuffled pool."""
    missing = dict.fromkeys(range(classes), shots)
    answers = []
    for row in range(pool_size):
        if missing.get(label := oracle(row)):
            missing[label] -= 1
            answers.append(Answer(row, label, 0, "given"))
    return answers

"""The rounds. A simulated run and a person's run differ only in who answers `next_batch`."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from adapt.active.algorithm import Algorithm, Fitted
from adapt.data.labels import Kind
from adapt.query.audit import Audit, draw_audit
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


def audit_of(task: Task, answers: Sequence[Answer], budget: Budget, digests: Sequence[str] = ()) -> Audit:
    """`digests`, here and below, are those of the pool's rows. They let the audit follow a changing pool."""
    kinds = {answer.row: answer.kind for answer in answers}
    return draw_audit(budget.audit, len(task.pool), task.seed, kinds, digests)


def is_finished(
    algorithm: Algorithm, task: Task, answers: Sequence[Answer], budget: Budget, digests: Sequence[str] = ()
) -> bool:
    if len(answers) == len(task.pool) or not algorithm.method.takes_labels:
        return True
    all_spent = spent(answer.kind for answer in answers) >= budget.total
    return all_spent and not audit_of(task, answers, budget, digests).owed


def next_batch(
    algorithm: Algorithm,
    task: Task,
    answers: Sequence[Answer],
    budget: Budget,
    model: Fitted,
    count: int | None = None,
    digests: Sequence[str] = (),
) -> list[Question]:
    """What is left of the current round, or a new round of `count` questions whatever the budget.

    The audit's questions come first, and `model` picks the rest.
    """
    number, left = budget.next_round(spent(answer.kind for answer in answers))
    drawn = audit_of(task, answers, budget, digests)
    latest = max((answer.round for answer in answers), default=0)
    is_planned = count is None and left and number >= latest
    if count is None:
        # The last round completes the audit, even where a changed pool takes it past the budget.
        count = max(left, len(drawn.owed)) if number == budget.rounds else left
    asked = {answer.row for answer in answers}
    audit, picks = drawn.owed[:count], []
    if wanted := min(count, len(task.pool) - len(asked)) - len(audit):
        for_training = max(budget.total - budget.audit, wanted)
        barred = drawn.with_reserve(asked.union(audit), len(task.pool) - wanted)
        picks = algorithm.select(task.with_answers(answers), model, barred, wanted, for_training)
    number = number if is_planned else latest + 1
    return [Question(row, number, "audit") for row in audit] + [
        Question(row, number, "query") for row in picks
    ]


def simulate(
    algorithm: Algorithm,
    task: Task,
    budget: Budget,
    oracle: Oracle,
    given: Sequence[Answer] = (),
    digests: Sequence[str] = (),
) -> Iterator[Step]:
    """One step before each round, and a last one with the final model."""
    answers = list(given)
    while not is_finished(algorithm, task, answers, budget, digests):
        informed = task.with_answers(answers)
        model = algorithm.query_model(informed) or algorithm.fit(informed)
        yield Step(answers, model)
        batch = next_batch(algorithm, task, answers, budget, model, digests=digests)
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

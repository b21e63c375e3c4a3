"""Which questions come next, and under which round's number."""

import pytest

from adapt.active.algorithm import Algorithm
from adapt.active.rounds import is_finished, next_batch
from adapt.config.params import MethodChoice
from adapt.query.budget import Budget
from adapt.training.task import Answer
from tests.helpers.synthetic import feature_problem

POOL = 40
DIGESTS = [f"{POOL - row:064x}" for row in range(POOL)]


@pytest.fixture(scope="module")
def rounds():
    task = feature_problem(per_class=POOL // 4).task
    algorithm = Algorithm.of(MethodChoice(name="auto"), "random")
    model = algorithm.fit(task)

    def ask(answers, budget, count=None, digests=DIGESTS):
        if count is None and is_finished(algorithm, task, answers, budget, digests):
            return []
        batch = next_batch(algorithm, task, answers, budget, model, count, digests)
        return [Answer(row, 0, number, kind) for row, number, kind in batch]

    return ask


def test_a_count_is_met_past_the_budget_with_the_audit_first_and_a_new_round_each_time(rounds):
    answers, sizes = [], []
    for count in (3, 3, 30, 30, 1):
        batch = rounds(answers, Budget(10, 2, audit=4), count)
        assert {answer.round for answer in batch} <= {len(sizes) + 1}
        answers, sizes = answers + batch, [*sizes, len(batch)]
    assert sizes == [3, 3, 30, 4, 0] and len({answer.row for answer in answers}) == POOL
    assert [answer.kind for answer in answers] == ["audit"] * 4 + ["query"] * 36
    assert [answer.row for answer in answers[:4]] == [39, 38, 37, 36]


def test_a_changed_pool_is_audited_in_one_more_round_though_the_budget_is_spent(rounds):
    budget = Budget(4, 2, audit=4)
    answers = rounds([], budget)
    answers += rounds(answers, budget)
    assert [answer.round for answer in answers] == [1, 1, 2, 2] and not rounds(answers, budget)
    changed = ["0" * 64] * 3 + DIGESTS[3:]
    more = rounds(answers, budget, digests=changed)
    assert more == [Answer(row, 0, 3, "audit") for row in range(3)]
    assert not rounds(answers + more, budget, digests=changed)

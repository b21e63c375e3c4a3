import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapt.config.params import QuerySettings
from adapt.query.budget import Budget, spent


@pytest.mark.parametrize(
    ("budget", "total"), [(0.05, 5), (0.07, 7), (0.001, 1), (0, 0), (1, 1), (30, 30), (500, 100)]
)
def test_a_budget_is_a_share_below_one_and_else_a_count(budget, total):
    assert Budget.of(QuerySettings(budget=budget), pool_size=100).total == total


@given(st.integers(0, 300), st.integers(1, 40))
def test_the_rounds_spend_the_budget_exactly_and_evenly(total, rounds):
    budget, numbers, sizes = Budget(total, rounds), [], []
    while (step := budget.next_round(sum(sizes)))[1]:
        numbers.append(step[0])
        sizes.append(step[1])
    assert sum(sizes) == total and len(sizes) == min(total, rounds)
    assert numbers == sorted(set(numbers)) and set(numbers) <= set(range(1, rounds + 1))
    assert max(sizes, default=0) - min(sizes, default=0) <= 1


def test_labels_given_unasked_are_free():
    assert spent(["query", "audit", "given"]) == 2

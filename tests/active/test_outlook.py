"""The pages that a person confirms."""

import numpy as np
import pytest

from adapt.active.outlook import Outlook
from adapt.benchmark.workbench.person import cheapest_answer
from adapt.data.rows import UNKNOWN

PROBABILITIES = np.array([[0.9, 0.08, 0.02], [0.6, 0.2, 0.2], [0.6, 0.05, 0.05], [0.1, 0.9, 0]], np.float32)
OUTLOOK = Outlook(PROBABILITIES.argmax(axis=1), PROBABILITIES.max(axis=1), PROBABILITIES, np.eye(4))


def pages(wrong):
    return {label: rows.tolist() for label, rows in OUTLOOK.pages(np.arange(4), wrong).items()}


def test_a_wrong_picture_moves_to_a_clear_runner_up_or_is_set_aside():
    assert pages({}) == {0: [1, 2, 0], 1: [3]}
    assert pages({0: {0}, 1: {0}, 2: {0}}) == {1: [0, 3], UNKNOWN: [2]}
    assert [OUTLOOK.is_set_aside(row, {0}) for row in range(4)] == [False, True, False, False]
    assert OUTLOOK.is_set_aside(0, {0, 1})


def test_look_alikes_stand_side_by_side():
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=24)
    outlook = Outlook(kinds, kinds, kinds, np.eye(3)[kinds] + 0.05 * rng.normal(size=(24, 3)))
    order = outlook.side_by_side(np.arange(24))
    assert sorted(order) == list(range(24)) and np.count_nonzero(np.diff(kinds[order])) == 2


@pytest.mark.parametrize(
    ("truth", "answer"), [("000000", (0, 1)), ("001000", (0, 2)), ("011100000", (0, 3)), ("111110", (1, 3))]
)
def test_what_a_page_costs(truth, answer):
    assert cheapest_answer(0, list(map(int, truth))) == answer

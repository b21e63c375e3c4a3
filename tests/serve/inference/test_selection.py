"""The batch that the rounds and the query route choose."""

import numpy as np
import pytest

from serve.inference.selection import BANDWIDTH, MAX_CANDIDATES, select_batch


def three_groups():
    noise = np.random.default_rng(0).normal(size=(30, 3))
    return (np.repeat(np.eye(3), 10, axis=0) + 0.02 * noise).astype(np.float32)


def test_a_batch_spreads_over_the_groups_and_starts_with_the_least_certain():
    scores = np.repeat(np.float32([0.5, 0.9, 0.7]), 10)
    assert [row // 10 for row in select_batch(three_groups(), scores, 3)] == [1, 2, 0]


def test_a_group_that_has_a_label_comes_last():
    points, scores = three_groups(), np.repeat(np.float32([0.5, 0.9, 0.7]), 10)
    assert [row // 10 for row in select_batch(points, scores, 2, labelled=points[10:11])] == [2, 0]


@pytest.mark.parametrize("seed", range(5))
def test_each_pick_has_the_largest_gain(seed):
    rng = np.random.default_rng(seed)
    points, scores = rng.normal(size=(60, 5)).astype(np.float32), rng.random(60, np.float32)
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    kernel, picks = np.exp((unit @ unit.T - 1) / BANDWIDTH), []
    for _ in range(12):
        picks.append(max(range(60), key=lambda row: kernel[[*picks, row]].max(axis=0) @ scores))
    assert select_batch(points, scores, 12) == picks


@pytest.mark.parametrize("rows", [1, 7, MAX_CANDIDATES + 5])
def test_equal_rows_with_no_score_are_each_picked_once(rows):
    picks = select_batch(np.zeros((rows, 2), np.float32), np.zeros(rows, np.float32), rows + 1)
    assert sorted(picks) == list(range(rows))

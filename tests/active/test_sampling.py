"""A pool that is larger than what one round looks at."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from adapt.active import algorithm, sampling
from adapt.active.rounds import next_batch
from adapt.config.params import MethodChoice
from adapt.data.mapped import MappedFeatures
from adapt.data.samples import Features
from adapt.evaluation.metrics import score
from adapt.methods import METHODS
from adapt.query import STRATEGIES
from adapt.query.budget import Budget
from adapt.training.task import Answer, Task
from tests.helpers.methods import QUICK
from tests.helpers.synthetic import Problem, feature_problem

SAMPLE = 100


class Watched(np.ndarray):
    """Notes how many rows each read takes."""

    def __getitem__(self, rows):
        self.reads.append(len(rows))
        return np.asarray(self)[rows]


@pytest.fixture(scope="module")
def whole():
    return feature_problem(unknown=1, per_class=200, shift=0.5)


@pytest.fixture
def large(whole):
    array = whole.task.pool.vectors.numpy().view(Watched)
    array.reads = []
    pool = MappedFeatures(array, range(len(array)), torch.device("cpu"))
    return Problem(replace(whole.task, pool=pool, sample_size=SAMPLE), whole.truth), array.reads


@pytest.mark.parametrize("strategy", [None, *STRATEGIES])
def test_every_strategy_picks_all_over_the_pool_and_reads_only_samples(whole, large, strategy):
    problem, reads = large
    step = problem.run("auto", labels=30, rounds=3, strategy=strategy)
    rows = [answer.row for answer in step.answers]
    assert len(set(rows)) == 30 and sum(row >= 3 * SAMPLE for row in rows) > 10
    assert max(reads) <= SAMPLE + 30
    assert score(step.model.predict(whole.task.pool.vectors).numpy(), whole.truth)["hos"] > 90


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_on_the_answers_and_a_sample(large, method):
    problem, reads = large
    step = problem.run(method, labels=10, rounds=1, shots=1, **QUICK.get(method, {}))
    late = sum(answer.row >= SAMPLE for answer in step.answers)
    assert len(step.model.features) == SAMPLE + late and max(reads) <= SAMPLE + 14


def test_the_audit_is_drawn_from_the_whole_pool_and_not_from_what_is_fitted(large):
    task, auto = large[0].task, algorithm.Algorithm.of(MethodChoice())
    batch = next_batch(auto, task, [], Budget(100, 1, audit=100), auto.fit(task))
    assert 3 <= sum(question.row < SAMPLE for question in batch) <= 20


def test_a_large_batch_is_picked_in_parts(whole, monkeypatch):
    for module in (algorithm, sampling):
        monkeypatch.setattr(module, "PICKS_AT_ONCE", 40)
    step = whole.run("auto", labels=len(whole.truth) - 1, rounds=1)
    assert len({answer.row for answer in step.answers}) == len(whole.truth) - 1


@given(st.sets(st.integers(0, 299), max_size=20))
def test_answers_stay_with_their_rows_in_a_sample(rows):
    task = Task(300, None, None, Features(torch.arange(300.0)[:, None]), sample_size=SAMPLE)
    part = sampling.for_fitting(task.with_answers(Answer(row, row) for row in rows))
    assert part.pool.vectors[part.answers.rows, 0].tolist() == part.answers.labels.tolist() == sorted(rows)


@given(st.integers(1, 5000), st.integers(0, 5000))
def test_shares_are_disjoint_and_add_up_to_the_batch(count, spare):
    task = Task(2, None, None, None, sample_size=SAMPLE)
    shares = list(sampling.shares(task, np.arange(count + spare), count))
    rows = np.concatenate([share.candidates for share in shares])
    assert len(set(rows)) == len(rows) and sum(share.picks for share in shares) == count
    assert len(rows) >= min(count + spare, 10 * count)
    assert all(0 < share.picks <= min(len(share.candidates), sampling.PICKS_AT_ONCE) for share in shares)

"""The audit while the pool changes. A picture is its digest here, and the model is right on `easy` ones."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from adapt.data.labels import Label
from adapt.evaluation.audit import AuditSample, Verdicts
from adapt.evaluation.estimate import audit_estimate
from adapt.query.audit import draw_audit, mixed_in
from adapt.query.budget import Budget

SIZE = 20


def pictures(name, count):
    return [hashlib.sha256(f"{name} {number}".encode()).hexdigest() for number in range(count)]


def audit_answers(digests):
    return [Label(digest, "mug", 1, "audit", digest) for digest in digests]


def owed(pool, answers, size=SIZE):
    kinds = {pool.index(one.sha256): one.kind for one in answers if one.sha256 in pool}
    return audit_answers(pool[row] for row in draw_audit(size, len(pool), 0, kinds, pool).owed)


def judge(pool, answers, easy=None, size=SIZE, seed=0):
    predicted = np.array([0 if easy is None or digest in easy else -1 for digest in pool])
    audit, certainty = AuditSample.of(pool, answers, ["mug", "pen"], size, seed), np.ones(len(pool))
    return audit.state, audit.estimate(Verdicts(np.arange(len(pool)), predicted, certainty, certainty[:0]))


@pytest.fixture
def pool():
    return pictures("old", 200)


def test_the_interval_is_clopper_and_pearsons():
    assert audit_estimate(18, 20) == pytest.approx((90, 71.74, 98.19), abs=0.01)
    for right, audited in ((0, 1), (1, 1), (0, 20), (20, 20), (7, 50), (4500, 5000)):
        interval = binomtest(right, audited).proportion_ci(0.9, method="exact")
        assert audit_estimate(right, audited)[1:] == pytest.approx(100 * np.array(interval), abs=1e-4)


def test_a_pool_four_times_as_large_has_no_estimate_until_its_new_pictures_are_audited(pool):
    answers, grown = owed(pool, []), pool + pictures("hard", 600)
    assert judge(pool, answers)[1]["accuracy"] == 100
    state, estimate = judge(grown, answers, easy=pool)
    more = owed(grown, answers)
    assert estimate is None and not state.covers_pool and 10 < state.owed == len(more) < SIZE
    assert not {one.sha256 for one in more} & set(pool)
    state, estimate = judge(grown, answers + more, easy=pool)
    assert state.covers_pool and estimate["audited"] == SIZE and estimate["low"] < 25 < estimate["high"]


def test_one_more_picture_never_voids_it_and_seldom_costs_a_question(pool):
    answers = owed(pool, [])
    whole, costs = judge(pool, answers)[1], []
    for digest in pictures("new", 60):
        state, estimate = judge([*pool, digest], answers)
        assert estimate["audited"] == SIZE - state.owed and (estimate["low"] < whole["low"]) == state.owed
        costs.append(state.owed)
    assert 0 < sum(costs) < 15


def test_removed_pictures_are_replaced_and_the_rest_still_count(pool):
    answers, half = owed(pool, []), pool[:100]
    state, estimate = judge(half, answers)
    assert 0 < estimate["audited"] == SIZE - state.owed < SIZE


def test_a_part_counts_only_if_it_was_answered_in_order(pool):
    answers = owed(pool, [])
    assert judge(pool, answers[:8])[1]["audited"] == 8
    assert judge(pool, answers[::2])[1] is None


def test_neither_the_seed_nor_a_smaller_size_voids_it(pool):
    answers = owed(pool, [])
    for options in ({"seed": 5}, {"size": 5}, {"size": 0}, {"size": 40}):
        assert judge(pool, answers, **options)[1]["audited"] == SIZE


def test_skips_and_training_answers_are_not_scored(pool):
    first, second, *_ = owed(pool, [])
    answers = [replace(first, kind="query"), replace(second, label="skip")]
    answers += owed(pool, answers)
    assert len(answers) == SIZE + 1 and judge(pool, answers)[1]["audited"] == SIZE - 1


def test_a_missing_answer_leaves_no_estimate(pool):
    answers = owed(pool, [])
    del answers[3]
    state, estimate = judge(pool, answers)
    assert estimate is None and state.owed == 1


def test_an_audit_keeps_its_size_while_some_of_it_is_asked_again(pool):
    audit = AuditSample.of(pool, owed(pool, [])[3:], ["mug", "pen"], SIZE, 0)
    assert (audit.state.covers_pool, audit.size, audit.spare) == (False, SIZE, len(pool) - SIZE)


def test_one_question_in_three_is_the_audits_until_the_training_labels_are_spent():
    kinds = [kind[0] for _, kind in mixed_in(range(5), range(5, 12), [], Budget(10, 1, audit=5))]
    assert "".join(kinds) == "qqaqqaqaaaqq"


def test_an_audit_that_grows_has_lost_nothing_to_the_queries(pool):
    audit = draw_audit(SIZE, len(pool), 0, {}, pool)
    queried = set(range(len(pool))) - audit.with_reserve(set(audit.owed), len(pool))
    larger = draw_audit(2 * SIZE, len(pool), 0, dict.fromkeys(queried, "query"), pool)
    assert [pool[row] for row in larger.owed] == sorted(pool)[: 2 * SIZE]
    assert audit.with_reserve(queried, len(queried) + 1) - queried == {audit.reserve[0]}


def test_an_audit_that_an_earlier_version_drew_holds_until_the_pool_changes(pool):
    answers = audit_answers(pool[row] for row in np.random.default_rng(0).permutation(len(pool))[:SIZE])
    assert judge(pool, answers)[1]["audited"] == SIZE and not owed(pool, answers)
    assert owed(pool, answers[:8]) == answers[8:]
    grown = pool + pictures("hard", 600)
    assert judge(grown, answers)[1] is None and len(owed(grown, answers)) >= SIZE - 2


@pytest.mark.parametrize("added", [0, 5, 300])
def test_the_interval_holds_the_accuracy_nine_times_in_ten(added):
    """Before and after the new pictures, which are harder, are audited."""
    trials, misses = 60, np.zeros(2)
    for trial in range(trials):
        old, new = pictures(f"old {trial}", 100), pictures(f"new {trial}", added)
        easy, grown = {*old[:90], *new[: added // 3]}, old + new
        answers = owed(old, [])
        for stage, given in enumerate((answers, answers + owed(grown, answers))):
            estimate = judge(grown, given, easy)[1]
            assert estimate or stage == 0
            misses[stage] += (
                bool(estimate) and not estimate["low"] <= 100 * len(easy) / len(grown) <= estimate["high"]
            )
    assert (misses <= trials / 10).all()

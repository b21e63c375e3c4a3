"""The stratified interval and the operating point, on simulated audits."""

import numpy as np
import pytest

from adapt.evaluation.estimate import audit_estimate, stratified_estimate
from adapt.evaluation.precision import REVIEW_ALL, audit_needed, precision_curve, review_cut
from adapt.evaluation.results import Advice

CERTAINTY = np.random.default_rng(0).beta(2, 0.3, 4000)
STRATA = np.quantile(CERTAINTY, (np.arange(50) + 0.5) / 50)


def audits(chances, size, count):
    rng = np.random.default_rng(1)
    for rows in rng.integers(len(chances), size=(count, size)):
        yield CERTAINTY[rows], rng.random(size) < chances[rows]


@pytest.mark.parametrize("power", [0.5, 1, 4], ids=["modest", "calibrated", "overconfident"])
def test_the_interval_is_narrower_and_still_holds(power):
    chances, holds, widths = CERTAINTY**power, [], []
    for certainty, right in audits(chances, 30, 60):
        (_, low, high), plain = stratified_estimate(certainty, right, STRATA), audit_estimate(right.sum(), 30)
        holds.append(low <= 100 * chances.mean() <= high)
        widths.append((high - low) / (plain.high - plain.low))
    assert np.mean(holds) >= 0.85 and np.mean(widths) < 0.8


@pytest.mark.parametrize("power", [1, 4, -1], ids=["calibrated", "overconfident", "useless"])
def test_the_promised_precision_holds_whatever_the_certainty_is_worth(power):
    chances = CERTAINTY**power if power > 0 else np.full(len(CERTAINTY), 0.88)
    cuts = [review_cut(*audit, 0.9) for audit in audits(chances, 120, 60)]
    assert np.mean([cut == REVIEW_ALL or chances[cut <= CERTAINTY].mean() >= 0.9 for cut in cuts]) >= 0.9
    assert power < 0 or np.mean([(cut <= CERTAINTY).mean() for cut in cuts]) > 0.25


def test_59_right_answers_certify_95_percent_and_58_do_not():
    """0.95⁵⁹ < 0.05 < 0.95⁵⁸."""
    certainty, right = np.linspace(1, 0.97, 59), np.ones(59, bool)
    assert review_cut(certainty, right, 0.95) == pytest.approx(0.97, abs=1e-5)
    assert review_cut(certainty[:58], right[:58], 0.95) == REVIEW_ALL
    assert audit_needed(certainty[:20], right[:20], certainty, 0.95) in range(59, 250)
    assert audit_needed(certainty, ~right, certainty, 0.95) is None


def test_ties_count_together():
    certainty, right = np.ones(100), np.arange(100) < 80
    assert review_cut(certainty, right, 0.9) == REVIEW_ALL


def test_the_curve_by_hand():
    curve = precision_curve(np.array([0.2, 0.9, 0.5, 0.7]), np.array([False, True, True, False]))
    assert curve == [(25, 100), (50, 50), (75, 66.7), (100, 50)]


def test_the_advice_says_why():
    assert (
        not (stop := Advice.of(80, 0.4, ["mug"])).go_on and "0.4 points" in str(stop) and "'mug'" in str(stop)
    )
    assert Advice.of(80, 3, []).go_on and Advice.of(5, 0, []).go_on

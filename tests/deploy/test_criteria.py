import pytest

from adapt.deploy.criteria import Outcome, has_collapsed, is_lopsided


@pytest.mark.parametrize(
    ("examples", "lost", "gained", "worse"),
    [
        (20, 0, 0, False),
        (20, 4, 0, False),  # p = 1/16
        (20, 5, 0, True),  # p = 1/32
        (500, 30, 20, False),
        (500, 35, 15, True),
        (500, 0, 50, False),
        (10_000, 90, 0, False),  # Certain, but under a point.
    ],
)
def test_clearly_worse_is_both_significant_and_a_point_or_more(examples, lost, gained, worse):
    assert Outcome(examples, examples // 2, lost, gained).is_worse() == worse


def test_a_fall_on_unknown_examples_is_allowed_if_the_known_ones_make_up_for_it():
    unknown = Outcome(100, 70, lost=30, gained=0)
    assert not is_lopsided(Outcome(100, 45, lost=0, gained=45), unknown, by=1)
    assert is_lopsided(Outcome(100, 90, lost=0, gained=2), unknown, by=1)


@pytest.mark.parametrize(
    ("candidate", "live", "examples", "answers", "collapsed"),
    [
        (0, 30, 200, [], True),
        (0, 30, 10, [], False),  # Three examples.
        (0, 3, 5000, [], False),
        (20, 100, 200, [], False),
        (0, 30, 200, [False] * 16, False),  # The answers bear it out.
        (0, 30, 200, [False] * 3, True),  # Too few to.
        (3, 30, 200, [True] * 4 + [False] * 12, False),
        (0, 0, 200, [True] * 16, False),  # The live model does the same.
        (0, None, 200, [True] * 6 + [False] * 10, True),
        (0, None, 200, [], False),
    ],
)
def test_a_collapse_is_a_fall_that_the_answers_do_not_bear_out(candidate, live, examples, answers, collapsed):
    assert has_collapsed(candidate, live, examples, answers) == collapsed

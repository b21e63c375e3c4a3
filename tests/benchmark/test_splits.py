import numpy as np
import pytest

from adapt.benchmark.splits import oracle_answers, split_target
from tests.helpers.studies import small_run

NAMES = np.repeat([f"class{number}" for number in range(10)], 100)
TRUTH = np.repeat([0, 1, 2, 3, 4, 5, -1, -1, -1, -1], 100)
DIGESTS = np.array([f"{number:04}" for number in np.random.default_rng(0).permutation(1000)])
NONE = np.zeros(1000, bool)


def split(digests=DIGESTS, given=NONE, **settings):
    return split_target(small_run(suite="generated-open", **settings), digests, NAMES, TRUTH, given)


@pytest.mark.parametrize("seed", range(3))
def test_held_out_is_three_tenths_of_each_class_and_the_pool_is_the_rest(seed):
    pool, unseen = split(protocol="held-out", seed=seed)
    assert sorted([*pool, *unseen]) == list(range(1000))
    assert np.bincount(unseen // 100).tolist() == [30] * 10
    assert set(unseen) != set(split(protocol="held-out", seed=seed + 1).unseen)


def test_a_copy_is_never_on_both_sides_and_a_given_row_outlives_its_copy():
    digests = DIGESTS.copy()
    digests[1::2] = digests[::2]
    given = np.arange(1000) == 7
    pool, unseen = split(digests, given, protocol="held-out")
    assert len(pool) + len(unseen) == len(set(digests[[*pool, *unseen]])) == 500
    assert 7 in pool


def test_the_order_of_the_files_leaves_no_trace():
    order = np.random.default_rng(1).permutation(1000)
    moved = split_target(small_run(), DIGESTS[order], NAMES[order], TRUTH[order], NONE)
    assert order[moved.pool].tolist() == split().pool.tolist()


@pytest.mark.parametrize(("share", "size"), [(0, 600), (0.25, 800), (0.5, 800), (0.9, 444)])
def test_unknown_share_keeps_as_many_as_it_can(share, size):
    pool = split(unknown_share=share).pool
    assert len(pool) == size
    assert (TRUTH[pool] < 0).mean() == pytest.approx(share, abs=0.002)


def test_imbalance_is_the_ratio_of_the_largest_class_to_the_smallest():
    sizes = np.bincount(split(imbalance=20).pool // 100)
    assert (sizes.max(), sizes.min()) == (100, 5)


def test_missing_classes_are_known_ones():
    pool = split(missing_classes=0.5).pool
    assert (len(set(TRUTH[pool]) - {-1}), (TRUTH[pool] < 0).sum()) == (3, 400)


def test_late_unknowns_are_all_scored_and_never_in_the_pool():
    pool, unseen = split(late_unknowns=True, protocol="held-out")
    assert (TRUTH[pool] >= 0).all()
    assert ((TRUTH[unseen] < 0).sum(), (TRUTH[unseen] >= 0).sum()) == (400, 180)


def test_a_small_pool_leaves_the_held_out_images_alone():
    pool, unseen = split(pool_size=50, protocol="held-out")
    assert len(pool) == 50
    assert unseen.tolist() == split(protocol="held-out").unseen.tolist()


def test_wrong_answers_are_other_possible_labels():
    assert (oracle_answers(small_run(), TRUTH, 6) == TRUTH).all()
    assert (oracle_answers(small_run(wrong_answers=0.1), TRUTH, 6) != TRUTH).mean() == pytest.approx(
        0.1, abs=0.03
    )
    for truth in (TRUTH, TRUTH[:600]):
        answers = oracle_answers(small_run(wrong_answers=1), truth, 6)
        assert (answers != truth).all()
        assert set(answers) == set(truth)

import numpy as np
import pytest

from adapt.evaluation.metrics import auroc, calibration_error, hos, score


def test_os_star_weighs_classes_equally():
    figures = score(np.array([0, 0, 0, -1, 1, -1, 0]), np.array([0, 0, 0, 0, 1, -1, -1]))
    expected = {"accuracy": 500 / 7, "os_star": 87.5, "known_rejected": 20, "unk": 50, "hos": 700 / 11}
    assert figures == pytest.approx(expected)


def test_there_is_no_hos_without_unknown_examples():
    assert score(np.array([0, 0]), np.array([0, 1])) == {"accuracy": 50, "os_star": 50, "known_rejected": 0}


def test_hos():
    assert hos(0.8, 0.6) == pytest.approx(0.685714)
    assert hos(0, 0) == 0


def test_calibration_error_leaves_unknown_examples_out():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [1.0, 0.0]])
    assert calibration_error(
        probabilities.argmax(axis=1), probabilities.max(axis=1), np.array([0, 1, 1, -1])
    ) == pytest.approx((0.8 + 0.3) / 3)


def test_auroc_counts_a_tie_as_half():
    right = np.array([True, True, False, False])
    assert auroc(right, np.array([0.9, 0.5, 0.5, 0.1])) == 3.5 / 4

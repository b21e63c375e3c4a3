from pathlib import Path

import numpy as np
import onnx
import pytest

from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.evaluation.comparison import compare
from tests.helpers.tiny_model import CLASSES, write_tiny_model

RED, BLUE, GREY = [0, 0, 1], [1, 0, 0], [1, 1, 1]
EXAMPLES = [
    ("copy", "red", RED),
    ("copy", "red", RED),
    ("asked", "blue", BLUE),
    ("right", "RED", RED),
    ("wrong", "red", BLUE),
    ("rejected", "stone", GREY),
    ("missed", "stone", RED),
    ("unsure", "Skip", RED),
]


@pytest.fixture
def head(tmp_path):
    return onnx.load(write_tiny_model(tmp_path / "head.onnx", "features"))


@pytest.fixture
def examples():
    digests, labels, features = map(list, zip(*EXAMPLES, strict=True))
    domain = Domain(kind="features", path=Path(), ids=list("abcdefgh"), digests=digests, labels=labels)
    return Embedded(domain, np.float32(features))


def test_copies_of_the_source_are_counted_and_like_what_was_asked_not_scored(head, examples):
    comparison, _ = compare(head, head, examples, CLASSES, asked=["asked"], source=["copy", "unsure"])
    assert (comparison.examples, comparison.leaked) == (4, 2)
    assert comparison.adapted == comparison.source_only
    assert [comparison.adapted[name] for name in ("accuracy", "os_star", "unk")] == [50, 50, 50]
    # Both wrong answers and one right one are certain, and the rejection has a certainty of 2/3.
    assert comparison.adapted["certainty_ece"] == pytest.approx((2 + 1 / 3) / 4, abs=1e-3)


def test_with_nothing_left_there_are_no_figures(head, examples):
    comparison, scores = compare(head, head, examples, CLASSES, source=examples.domain.digests)
    assert (comparison.examples, comparison.adapted, comparison.source_only) == (0, {}, None)
    assert scores.label.tolist() == [2, 2, 0, 2, 0, -1, 2, 2]

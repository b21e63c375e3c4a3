"""The certainty that every method's head gives."""

import pytest
import torch

from adapt.models.network import Cut, Evidence, Head


def outputs(known_score, cut):
    """Of a classifier that is 80% sure of the first class, and gives "unknown" 25%."""
    evidence = Evidence.of_logits(torch.tensor([[0.8, 0.2]]).log(), torch.zeros(1, 1))
    evidence = evidence._replace(unknown=torch.tensor([0.25]))
    return Head(lambda _: evidence, Cut(lambda _: torch.tensor([known_score]), **cut))(torch.zeros(1, 1))


@pytest.mark.parametrize(
    ("known_score", "cut", "label", "certainty"),
    [
        (1.0, {"threshold": 0.2}, 0, 0.8),
        (0.25, {"threshold": 0.25}, 0, 0.4),
        (0.5, {"threshold": 0.2}, 0, 0.8 * 0.8),
        (0.1, {"threshold": 0.5}, -1, 0.9),
        (0.0, {"threshold": 0.0}, 0, 0.8),
        (0.9, {"threshold": 0.5, "calibrated": True}, 0, 0.8 * 0.75),
        (0.9, {"threshold": 0.95, "calibrated": True}, -1, 0.25),
    ],
)
def test_certainty_is_the_probability_of_the_answer_that_is_given(known_score, cut, label, certainty):
    result = outputs(known_score, cut)
    assert (result.label.item(), result.certainty.item()) == (label, pytest.approx(certainty, abs=1e-4))

import numpy as np
import pytest

from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.models.network import Cut, Head
from serve.errors import InputError
from tests.helpers.synthetic import feature_problem


@pytest.fixture(scope="module")
def model():
    return feature_problem(unknown=2).run("source-only").model


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("known_score", 2e-4, "known_score differs"),
        ("entropy", np.nan, "entropy differs"),
        ("label", 1, "label differs"),
    ],
)
def test_a_small_difference_fails_the_export(model, name, change, message):
    graph = trace_head(model.head, 24).SerializeToString()
    expected = pytorch_answers(model.head, model.features[:8].numpy())
    assert check_parity(graph, expected) < 1e-5
    expected[name][5] += change
    with pytest.raises(InputError, match=message):
        check_parity(graph, expected)


def test_an_answer_that_depends_on_its_batch_fails_the_export(model):
    class Centred(Head):
        def forward(self, features):
            return super().forward(features - features.mean(dim=0))

    head = Centred(model.head.classifier, Cut(model.head.known_score, 0.5))
    with pytest.raises(InputError, match="batch size 1"):
        check_parity(
            trace_head(head, 24).SerializeToString(), pytorch_answers(head, model.features[:8].numpy())
        )

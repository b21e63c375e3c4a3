import math

import numpy as np
import onnx
import pytest

from serve.errors import InputError
from serve.inference.metadata import OUTPUTS
from serve.inference.model import CHUNK, Model
from serve.inference.predictions import Prediction
from tests.helpers.tiny_model import picture, write_tiny_model


def test_names_a_known_image_and_rejects_an_unknown_one(image_model):
    red, grey = image_model.predict([picture("red"), picture("grey")])
    assert (red.label, red.unknown) == ("red", False)
    assert red.known_score == pytest.approx(1 / (1 + 2 * math.exp(-10)))
    assert (grey.label, grey.unknown) == (None, True)
    assert grey.known_score == pytest.approx(1 / 3)


def test_a_model_from_before_certainty_still_answers(tmp_path, feature_model):
    earlier = [name for name in OUTPUTS if name != "certainty"]
    (red,) = Model(write_tiny_model(tmp_path / "model.onnx", "features", outputs=earlier)).predict([0, 0, 1])
    assert (red.label, red.certainty) == ("red", None)
    assert feature_model.predict([1, 1, 1])[0].certainty == pytest.approx(2 / 3)


def test_run_gives_every_output_a_row_for_each_input(feature_model):
    outputs = feature_model.run(np.float32([[0, 1, 0], [1, 1, 1]]))
    assert {name: len(values) for name, values in outputs.items()} == dict.fromkeys(OUTPUTS, 2)
    assert outputs["label"].dtype == np.int64
    assert outputs["label"].tolist() == [1, -1]


def test_inputs_keep_their_order_across_chunks(feature_model):
    inputs = np.random.default_rng(0).random((2 * CHUNK + 1, 3), np.float32)
    assert np.array_equal([one.embedding for one in feature_model.predict(list(inputs))], inputs)
    assert feature_model.predict([]) == []


def test_scores_that_are_not_finite_fail_only_their_own_input(feature_model):
    good, overflowing = (feature_model.feature_input([value, 0, 0]) for value in (1, 1e38))
    unreadable = InputError("unreadable")
    outcomes = list(feature_model.predict_each([overflowing, unreadable, good]))
    assert "not finite" in str(outcomes[0])
    assert outcomes[1] is unreadable
    assert isinstance(outcomes[2], Prediction) and outcomes[2].label == "blue"
    with pytest.raises(InputError, match="not finite"):
        feature_model.predict([good, overflowing])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], "got 2 features, but this model takes 3"),
        ([[1, 2, 3]], "flat list"),
        ([1, [2], 3], "flat list"),
        ([1, "x", 3], "flat list"),
        ([1, math.nan, 3], "feature 1 is NaN"),
        ([1, 2, -math.inf], "feature 2"),
        ([1e39, 2, 3], "too large for float32"),
        ([10**400, 2, 3], "float32"),
    ],
)
def test_refuses_bad_features(feature_model, values, message):
    with pytest.raises(InputError, match=message):
        feature_model.feature_input(values)


def test_refuses_the_other_kind_of_input(image_model, feature_model):
    with pytest.raises(InputError, match="takes images"):
        image_model.feature_input([1, 2, 3])
    with pytest.raises(InputError, match="takes features"):
        feature_model.image_input(picture("red"))


def test_refuses_a_missing_broken_or_foreign_file(tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(InputError, match="no model file"):
        Model(path)
    graph = onnx.load(write_tiny_model(path))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="not a whole ONNX model"):
        Model(path)
    graph.graph.output.pop(OUTPUTS.index("embedding"))
    onnx.save(graph, path)
    with pytest.raises(InputError, match="lacks the outputs embedding"):
        Model(path)
    graph.ClearField("metadata_props")
    onnx.save(graph, path)
    with pytest.raises(InputError, match="not exported by Acclimate"):
        Model(path)

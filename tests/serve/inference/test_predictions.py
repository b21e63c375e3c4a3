import pickle

import numpy as np
import pytest

from serve import errors
from serve.inference.predictions import Predictions

ROWS = np.float32([[0, 0, 1], [1, 1, 1]])


def test_predictions_print_briefly_and_compare_by_value(feature_model):
    red, grey = predictions = feature_model.predict(ROWS)
    assert (
        repr(grey) == "Prediction(label=None, unknown=True, known_score=0.333, certainty=0.667, review=True)"
    )
    assert feature_model.predict(ROWS[0]) == [red] != [grey]
    assert pickle.loads(pickle.dumps(predictions)) == predictions
    assert len({*predictions, *feature_model.predict(ROWS)}) == 2


def test_outputs_become_predictions_without_a_model(feature_model):
    outputs = feature_model.run(ROWS) | {"threshold": np.float32(0.6)}
    assert Predictions.from_outputs(outputs, feature_model.classes) == feature_model.predict(ROWS)


def test_predictions_convert_to_a_data_frame(feature_model):
    predictions = feature_model.predict(ROWS)
    frame = predictions.to_frame()
    assert frame.label[0] == "red" and frame.label.isna().tolist() == frame.unknown.tolist() == [False, True]
    assert frame.known_score.tolist() == [one.known_score for one in predictions]
    assert list(predictions[:0].to_frame()) == list(frame)


@pytest.mark.parametrize("kind", [errors.ParameterError, errors.LabelError, errors.UnreadableImage])
def test_errors_cross_processes(kind):
    error = pickle.loads(pickle.dumps(kind("why")))
    assert type(error) is kind and isinstance(error, errors.InputError) and str(error) == "why"

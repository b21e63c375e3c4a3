import pytest

from serve.inference.model import Model
from tests.helpers.tiny_model import write_tiny_model


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    return Model(write_tiny_model(tmp_path_factory.mktemp("images") / "model.onnx", "images"), "cpu")


@pytest.fixture(scope="session")
def feature_model(tmp_path_factory):
    return Model(write_tiny_model(tmp_path_factory.mktemp("features") / "model.onnx", "features"), "cpu")

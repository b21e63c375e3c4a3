"""onnxruntime on CUDA against the CPU, with a model that the whole pipeline has made on the GPU."""

import numpy as np
import pytest

from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.workspace import layout
from serve.inference.model import Model
from serve.inference.runtime import CUDA
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda")
    write_pictures(folder / "old", ["cup", "pen", "hat"], 12)
    write_pictures(folder / "new", ["cup", "pen", "hat", "key"], 15, shifted=True)
    return init(
        folder / "work",
        *("--source", folder / "old", "--target", folder / "new", "--truth", folder / "new", "--finetune"),
        *("--backbone", "small-cnn", "--budget", 12, "--rounds", 2, "--set", "backbone.image_size=16"),
        *("--set", "device=cuda"),
    ).build()


def test_the_pipeline_adapts(workspace):
    assert workspace.metrics["target"]["adapted"]["hos"] > 80


def test_embedding_gives_the_cpus_features(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCLIMATE_CACHE", str(tmp_path))  # The cache is shared by all devices.
    on_cuda = Embedded.load(workspace.root / layout.FEATURES / "target")
    _, on_cpu = embed(on_cuda.domain, workspace.root / layout.BACKBONE / layout.BACKBONE_GRAPH, "cpu")
    np.testing.assert_allclose(on_cuda.features, on_cpu, rtol=1e-3, atol=1e-3)


def test_a_served_models_session_gives_the_cpus_answers(workspace):
    on_cuda, on_cpu = (Model(workspace.root / layout.MODEL, device) for device in ("cuda", "cpu"))
    assert on_cuda.provider == CUDA
    files = sorted(workspace.root.parent.glob("new/*/*"))
    images = np.stack([on_cpu.image_input(file.read_bytes()) for file in files])
    actual, expected = on_cuda.run(images), on_cpu.run(images)
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-3, atol=1e-3, err_msg=name)

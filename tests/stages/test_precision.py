"""`backbone.precision`: int8 where it keeps the labels, and fp32 where it does not."""

import shutil

import numpy as np
import onnx
import pytest
from safetensors.torch import save_file

from adapt.active import candidates
from adapt.workspace import layout
from serve.errors import InputError
from tests.helpers.backbones import CLASSES, timm_folder
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "LEAST_WEIGHTS_FOR_INT8", 1)
    old, new = tmp_path / "old", tmp_path / "new"
    write_pictures(old, CLASSES, 8)
    write_pictures(new, CLASSES, 10, shifted=True)
    timm_folder(tmp_path / "net", CLASSES)
    options = ["--source", old, "--target", new, "--truth", new, "--backbone", tmp_path / "net"]
    return init(tmp_path / "work", *options, "--method", "source-only", "--closed-set")


def is_int8(path):
    return any(node.op_type == "QLinearConv" for node in onnx.load(path).graph.node)


def check_figures_are_the_files(workspace):
    files, model = sorted(workspace.root.parent.glob("new/*/*")), workspace.model
    answers = model.predict([model.image_input(file.read_bytes()) for file in files])
    right = [answer.label == file.parent.name for answer, file in zip(answers, files, strict=True)]
    assert workspace.metrics["target"]["adapted"]["accuracy"] == pytest.approx(100 * np.mean(right), abs=0.01)


def test_int8_is_exported_and_owes_nothing_to_the_images(workspace, tmp_path, monkeypatch):
    provenance = workspace.build().model.metadata.provenance
    assert is_int8(workspace.root / layout.MODEL)
    assert provenance["precision"] == "int8"
    assert 27 <= provenance["agreement"]["same"] <= provenance["agreement"]["images"] == 30
    check_figures_are_the_files(workspace)

    graph = (workspace.root / layout.SERVED_GRAPH).read_bytes()
    shutil.copytree(workspace.root / layout.SOURCE_MODEL, tmp_path / "shared")
    write_pictures(tmp_path / "new/more", CLASSES, 2)
    workspace.set("data.source", None).set("data.source_model", str(tmp_path / "shared"))
    monkeypatch.setenv("ACCLIMATE_CACHE", str(tmp_path / "empty cache"))
    workspace.set("data.truth", None).build(stop="backbone")
    assert (workspace.root / layout.SERVED_GRAPH).read_bytes() == graph


def test_a_backbone_that_int8_ruins_stays_fp32_or_is_refused(workspace, tmp_path, capsys):
    # The ReLU hides this channel, but the grid before it then has no step left for the others.
    weights = timm_folder(tmp_path / "copy", CLASSES).state_dict()
    weights["layer4.0.downsample.2.bias"][0] = -1e9
    save_file(weights, tmp_path / "net/model.safetensors")

    provenance = workspace.build().model.metadata.provenance
    assert "stays in fp32" in "".join(capsys.readouterr())
    assert not is_int8(workspace.root / layout.MODEL)
    assert (provenance["precision"], provenance["agreement"]) == ("fp32", None)
    check_figures_are_the_files(workspace)
    with pytest.raises(InputError, match=r"too rough.* of 30 target images"):
        workspace.set("backbone.precision", "int8").build("backbone")


def test_a_fine_tuned_backbone_cannot_be_int8(workspace):
    with pytest.raises(InputError, match="frozen backbone"):
        workspace.set("backbone.precision", "int8").set("backbone.finetune", True).build()

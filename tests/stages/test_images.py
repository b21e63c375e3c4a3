"""Backbones from local folders, a user's own timm classifier, and fine-tuning."""

import shutil

import numpy as np
import pytest
import torch
from ruamel.yaml import YAML

from adapt.export.tracing import trace_backbone
from adapt.models.backbones import Backbone, small_cnn
from adapt.workspace import layout
from serve.errors import InputError
from serve.inference.images import decode
from tests.helpers.backbones import CLASSES, timm_folder
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init, write_truth

pytestmark = pytest.mark.slow


@pytest.fixture
def folders(tmp_path):
    write_pictures(tmp_path / "old", CLASSES, 8)
    write_pictures(tmp_path / "new", [*CLASSES, "key"], 8, shifted=True)
    return tmp_path / "old", tmp_path / "new"


def test_renaming_the_images_does_not_change_the_model(tmp_path, folders):
    old, new = folders
    options = ["--source", old, "--backbone", "small-cnn", "--set", "backbone.image_size=16", "--budget", 6]
    workspace = init(tmp_path / "work", *options, "--target", new, "--truth", new).build()
    before = workspace.version
    (tmp_path / "flat").mkdir()
    truth = {}
    for number, file in zip(np.random.default_rng(0).permutation(32), new.glob("*/*"), strict=True):
        shutil.copy(file, tmp_path / f"flat/{number}.PNG")
        truth[f"{number}.PNG"] = file.parent.name
    write_truth(tmp_path / "truth.csv", truth)
    workspace.set("data.target", str(tmp_path / "flat")).set("data.truth", str(tmp_path / "truth.csv"))
    assert workspace.build().version == before


def test_a_users_timm_classifier_is_served_as_it_answers(tmp_path, folders):
    network = timm_folder(tmp_path / "mine", CLASSES)
    options = ["--source-model", tmp_path / "mine", "--target", folders[1], "--method", "source-only"]
    model = init(tmp_path / "work", *options).build().model
    pixels = np.stack([decode(file.read_bytes(), 32) for file in folders[1].glob("*/0.png")])
    with torch.no_grad():
        own = network(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).softmax(dim=1)
    assert model.metadata.classes == ["cup", "hat", "pen"]
    np.testing.assert_allclose(model.run(pixels)["probabilities"], own[:, [1, 2, 0]], atol=1e-4)
    assert str(tmp_path) not in model.metadata.model_dump_json()


def test_a_timm_classifier_must_name_its_classes(tmp_path, folders):
    timm_folder(tmp_path / "mine", None)
    with pytest.raises(InputError, match="label_names"):
        init(tmp_path / "work", "--source-model", tmp_path / "mine", "--target", folders[1])


class Branching(torch.nn.Module):
    def forward(self, pixels):
        return pixels.flatten(1) if pixels.sum() > 0 else -pixels.flatten(1)


@pytest.mark.parametrize(
    ("network", "message"),
    [(Branching(), "cannot be exported to ONNX"), (torch.nn.Linear(30_000, 20_000, device="meta"), "2.4 GB")],
)
def test_a_backbone_that_onnx_cannot_hold_is_refused(network, message):
    with pytest.raises(InputError, match=message):
        trace_backbone(Backbone(small_cnn(8).spec, network))


@pytest.mark.parametrize(("backbone", "is_stale"), [("small-cnn", True), ("facebook/dinov2-small", False)])
def test_only_a_backbone_that_learns_from_the_source_depends_on_it(tmp_path, folders, backbone, is_stale):
    old, new = folders
    workspace = init(tmp_path / "work", "--source", old, "--target", new, "--backbone", backbone)
    dependencies = YAML().load(workspace.root / "dvc.yaml")["stages"]["backbone"]["deps"]

    def state():
        workspace.build(stop="pull")
        return [(workspace.root / name).read_bytes() for name in dependencies if "code" not in name]

    first = state()
    shutil.copy(new / "cup/0.png", old / "cup/more.png")
    second = state()
    workspace.set("data.known", 2)
    assert (first != second) == (second != state()) == is_stale


def test_fine_tuning_exports_and_scores_the_trained_backbone(tmp_path, folders):
    old, new = folders
    timm_folder(tmp_path / "net", CLASSES)
    options = ["--source", old, "--target", new, "--truth", new, "--backbone", tmp_path / "net", "--finetune"]
    schedule = ["--method", "source-only", "--set", "source_training.epochs=2"]
    workspace = init(tmp_path / "work", *options, *schedule).build()
    graphs = [
        (workspace.root / folder / layout.BACKBONE_GRAPH).read_bytes()
        for folder in (layout.BACKBONE, layout.FINAL)
    ]
    assert graphs[0] != graphs[1]
    asked = {new / row["id"] for row in workspace.rows(layout.QUERIES)}
    rest, model = sorted(set(new.glob("*/*")) - asked), workspace.model
    said = [answer.label or "key" for answer in model.predict(rest)]
    accuracy = 100 * np.mean([label == file.parent.name for label, file in zip(said, rest, strict=True)])
    assert workspace.metrics["target"]["adapted"]["accuracy"] == pytest.approx(accuracy, abs=0.01)


def test_images_and_features_cannot_be_mixed(tmp_path, folders, files):
    with pytest.raises(InputError, match="images for both"):
        init(tmp_path / "work", "--source", folders[0], "--target", files.target)

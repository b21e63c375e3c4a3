"""Classes that start from their names, with a tiny CLIP that knows four words."""

import shutil

import numpy as np
import onnx
import pytest

import acclimate
from adapt.workspace import layout
from serve.errors import InputError, ParameterError
from tests.helpers.backbones import CLASSES, WORDS, text_image_folder, timm_folder
from tests.helpers.files import write
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return text_image_folder(tmp_path_factory.mktemp("clip"))


@pytest.fixture
def photos(tmp_path):
    return write_pictures(tmp_path / "new", WORDS, 10, shifted=True)


def labels(model, photos):
    return [one.label for one in model.predict(photos)]


def truth(photos):
    return [photo.parent.name for photo in photos]


def test_names_alone_make_a_model_without_the_text_tower(tmp_path, clip, photos):
    names = write(tmp_path / "names.txt", "pen\ncup\nhat\nc017: key\n")
    options = ["--classes", names, "--target", tmp_path / "new", "--backbone", clip, "--closed-set"]
    workspace = init(tmp_path / "work", *options).build(stop="report")
    assert labels(workspace.model, photos) == [name.replace("key", "c017") for name in truth(photos)]
    graph = onnx.load(workspace.root / layout.MODEL).graph
    assert [one.name for one in graph.input] == ["images"]
    assert not [weight.name for weight in graph.initializer if "text" in weight.name]

    write(names, "pen\ncup\nc017: hat\nc018: key\n")
    assert labels(workspace.build().model, photos[20::10]) == ["c017", "c018"]


def test_names_alone_reject_nothing_for_being_unlike_a_name(tmp_path, clip, photos):
    names = write(tmp_path / "names.txt", "\n".join(CLASSES))
    learner = acclimate.Learner.from_folders(None, tmp_path / "new", classes=names, backbone=str(clip))
    assert None not in labels(learner, photos)
    learner.teach(
        {"key/0.png": "unknown", "key/1.png": "unknown", **{f"{name}/0.png": name for name in CLASSES}}
    )
    assert labels(learner, photos) == [name if name in CLASSES else None for name in truth(photos)]


def test_a_new_class_starts_from_its_name(tmp_path, clip, photos, caplog):
    write_pictures(tmp_path / "old", CLASSES, 4)
    learner = acclimate.Learner.from_folders(
        tmp_path / "old", tmp_path / "new", backbone=str(clip), new_classes=["key"]
    )
    assert labels(learner, photos) == truth(photos)
    assert "by its name alone" in caplog.text


@pytest.mark.parametrize("names", [["c0", "c1", "c2", "c3"], ["cup", "hat", "key", "pen"]])
def test_codes_and_misleading_names_do_no_harm(tmp_path, clip, photos, names):
    write_pictures(tmp_path / "old", names, 4)
    learner = acclimate.Learner.from_folders(
        tmp_path / "old", tmp_path / "new", backbone=str(clip), enabled=False
    )
    assert labels(learner, photos) == np.repeat(names, 10).tolist()


def test_a_source_model_keeps_its_names_and_needs_no_text_model(tmp_path, clip, photos):
    shutil.copytree(clip, tmp_path / "clip")
    options = ["--target", tmp_path / "new", "--closed-set"]
    names = write(tmp_path / "names.txt", "\n".join(WORDS))
    first = init(tmp_path / "first", "--classes", names, "--backbone", tmp_path / "clip", *options).build()
    shutil.rmtree(tmp_path / "clip")
    second = init(tmp_path / "second", "--source-model", first.root / layout.SOURCE_MODEL, *options).build()
    assert labels(second.model, photos) == truth(photos)


def test_names_alone_need_images_and_a_backbone_that_reads(tmp_path, photos, files):
    names = write(tmp_path / "names.txt", "\n".join(WORDS))
    timm_folder(tmp_path / "net", None)
    with pytest.raises(ParameterError, match="reads no text"):
        acclimate.Learner.from_folders(None, tmp_path / "new", classes=names, backbone=str(tmp_path / "net"))
    with pytest.raises(InputError, match="names alone need images"):
        init(tmp_path / "work", "--classes", names, "--target", files.target)

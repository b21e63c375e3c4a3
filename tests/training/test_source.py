"""Source models and backbones as folders: what is saved comes back, and a wrong folder is refused."""

import json

import pytest
import timm
import torch
from safetensors.torch import save_file

from adapt.data.source_model import DESCRIPTION_FILE
from adapt.models.backbones import load_backbone, pretrained_backbone
from adapt.models.bundle import Bundle
from adapt.models.source import SourceClassifier
from serve.errors import InputError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ["cup", "hat"]}, "has 3 outputs but 2 classes"),
        ({"classes": ["cup", "hat", "key", "pen"]}, "has 3 outputs but 4 classes"),
        ({"classes": ["cup", "Cup", "pen"]}, "all different"),
        ({"classes": ["cup", "unknown", "pen"]}, "none of them 'unknown'"),
        ({"classes": "cup"}, "is not a source model"),
        ({"format_version": 2}, "upgrade Acclimate"),
    ],
)
def test_a_description_that_does_not_fit_the_model_is_refused(tmp_path, changes, message):
    Bundle(["cup", "hat", "pen"], SourceClassifier(4, 3), None).save(tmp_path)
    file = tmp_path / DESCRIPTION_FILE
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        Bundle.load(str(tmp_path))


def test_a_timm_transformer_is_rebuilt_at_the_size_that_it_was_trained_at(tmp_path):
    save_file(timm.create_model("test_vit", img_size=32).state_dict(), tmp_path / "model.safetensors")
    data = {"input_size": [3, 32, 32], "fixed_input_size": True}
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_vit", "pretrained_cfg": data}))
    backbone = pretrained_backbone(str(tmp_path))
    backbone.save(tmp_path / "saved")
    images = torch.linspace(0, 255, 32 * 32 * 3).view(1, 32, 32, 3)
    torch.testing.assert_close(load_backbone(tmp_path / "saved")(images), backbone(images))

"""Tiny networks, saved as their publishers save them."""

import json

import timm
from safetensors.torch import save_file

from adapt.training.optimisation import seeded

CLASSES = ["pen", "cup", "hat"]


def timm_folder(folder, label_names):
    with seeded(0):
        network = timm.create_model("test_resnet", num_classes=3).eval()
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    data = {"input_size": [3, 32, 32], "mean": [0.5] * 3, "std": [0.5] * 3}
    config = {
        "architecture": "test_resnet",
        "num_classes": 3,
        "label_names": label_names,
        "pretrained_cfg": data,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return network

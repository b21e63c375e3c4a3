"""Writes this folder's archives. Run it with commit 7d0d6ad installed, and never with a later one.

    python record.py workspace            # also records the source models of features and of timm
    python record.py transformers-4.56    # once under each version of transformers
    python record.py transformers-5.27

The images and weights are random, and the answers are the names of the patterns that were drawn.
"""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

from adapt.cli import app
from adapt.models.backbones import pretrained_backbone
from adapt.models.bundle import Bundle
from adapt.models.source import SourceClassifier
from adapt.stages import STAGES

CLASSES = ["cup", "hat", "pen"]
SIDE = 16
RANDOM = np.random.default_rng(0)


def acclimate(*words):
    with contextlib.chdir("work"):
        app(list(words), standalone_mode=False)


def draw(file, name, tint):
    pattern = np.random.default_rng(list(name.encode())).random((4, 4, 3))
    blocks = (0.8 * pattern + tint + 0.08 * RANDOM.normal(size=pattern.shape)).clip(0, 1)
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 * blocks).astype(np.uint8).repeat(4, axis=0).repeat(4, axis=1)).save(file)


def timm_classifier(folder):
    import timm

    arguments = {"embed_dim": 16, "depth": 1, "num_heads": 2, "patch_size": 4, "img_size": SIDE}
    network = timm.create_model("test_vit", num_classes=3, **arguments)
    for weight in network.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    data = {"input_size": [3, SIDE, SIDE], "mean": [0.4] * 3, "std": [0.3] * 3}
    config = {"architecture": "test_vit", "num_classes": 3, "label_names": CLASSES, "model_args": arguments}
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config | {"pretrained_cfg": data}))
    save_file(network.state_dict(), folder / "model.safetensors")


@torch.no_grad()
def keep(bundle, name):
    """The source model, with some inputs and what it gave for them."""
    folder = Path("source_models", name)
    bundle.save(folder)
    inputs = (
        torch.randint(256, (3, SIDE, SIDE, 3), dtype=torch.uint8) if bundle.backbone else torch.randn(3, 8)
    )
    features = bundle.backbone(inputs) if bundle.backbone else inputs
    outputs = {"features": features, "probabilities": bundle.classifier(features).probabilities}
    np.savez(folder.with_suffix(".npz"), inputs=inputs, **outputs)


def workspace():
    truth = {f"IMG_{number:02}.png": [*CLASSES, "key"][number % 4] for number in range(48)}
    for name, label in truth.items():
        draw(Path("work/new", name), label, (0.2, 0.1, 0))
    for label in CLASSES:
        for number in range(8):
            draw(Path(f"work/old/{label}/{number}.png"), label, 0)
    timm_classifier(Path("work/net"))
    options = ["--backbone", "net", "--budget", "32", "--rounds", "4", "--set", "query.audit=8"]
    acclimate("init", ".", "--source", "old", "--target", "new", *options)

    def answer(count):
        with Path("work/reports/to_label.csv").open() as file:
            names = [row["id"] for row in csv.DictReader(file)][:count]
        rows = [f"{name},{truth[name].replace('key', 'unknown')}\n" for name in names]
        Path("answers.csv").write_text("id,label\n" + "".join(rows))
        acclimate("labels", "import", "../answers.csv")

    for _ in range(2):
        for stage in STAGES:
            acclimate("stage", stage)
        answer(8)
        shutil.rmtree("work/artifacts/adapted")
    subprocess.run(["dvc", "repro"], cwd="work", check=True)
    acclimate("deploy")
    acclimate("predict", "model_store/candidate/model.onnx", "new", "--output", "../predictions.csv")
    answer(4)
    Path("truth.json").write_text(json.dumps(truth))
    keep(Bundle.load("work/artifacts/source_model"), "timm")
    keep(Bundle.load("work/net"), "timm-imported")
    keep(Bundle(CLASSES, SourceClassifier(8, 3), None), "features")
    for folder in (".git", ".dvc/tmp"):
        shutil.rmtree(Path("work", folder))
    return ["work", "source_models", "predictions.csv", "truth.json"]


def transformers_models(version):
    import transformers as hf

    assert hf.__version__.startswith(version)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    vit = sizes | {"image_size": SIDE, "patch_size": 4, "initializer_range": 0.3}
    networks = {
        "dinov2": hf.Dinov2Model(hf.Dinov2Config(**vit)),
        "vit": hf.ViTForImageClassification(hf.ViTConfig(**vit)),
        "vit-pooler": hf.ViTModel(hf.ViTConfig(**vit)),
        "ijepa": hf.IJepaModel(hf.IJepaConfig(**vit)),
        "siglip": hf.SiglipModel(hf.SiglipConfig(vision_config=vit, text_config=sizes)),
    }
    for name, network in networks.items():
        network.save_pretrained(name)  # With no processor, so ImageNet's mean and deviation were taken.
        keep(Bundle(CLASSES, SourceClassifier(8, 3), pretrained_backbone(name, SIDE)), f"{name}-{version[0]}")
    return ["source_models"]


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    what = sys.argv[1]
    archive = Path(__file__).resolve().with_name(f"{what}.tar.xz")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as tar:
        os.chdir(scratch)
        for path in workspace() if what == "workspace" else transformers_models(what.partition("-")[2]):
            tar.add(path, filter=anonymous)

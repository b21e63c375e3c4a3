"""A backbone gives its publisher's pixels and features, or is refused."""

import json
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from urllib.parse import urlsplit

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file

from adapt.export.tracing import trace_backbone
from adapt.models.backbones import load_backbone, pretrained_backbone
from adapt.training.optimisation import seeded
from serve.errors import InputError
from serve.inference.runtime import open_session
from tests.helpers.backbones import CLASSES, timm_folder

pytestmark = pytest.mark.slow

SIDE = 32
SQUARE = {"height": SIDE, "width": SIDE}
IMAGES = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, SIDE, SIDE, 3), dtype=np.uint8))
LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT = LAYERS | {"image_size": SIDE, "patch_size": 8, "initializer_range": 0.2}
STAGES = {"hidden_sizes": [8, 8, 8, 16], "depths": [1, 1, 1, 1]}
UNCROPPED = {"size": SQUARE, "crop_size": {"height": 24, "width": 24}, "do_center_crop": False}


def plain():
    return hf.ViTImageProcessor(size=SQUARE, image_mean=[0.3, 0.5, 0.6], image_std=[0.2, 0.4, 0.3])


def dinov2():
    return hf.Dinov2Model(hf.Dinov2Config(**VIT))


def publish(folder, build=dinov2, processor=plain, seed=0):
    with seeded(seed):
        model = build().eval()
        # The norms start as the identity, which would hide one that was left out.
        for weight in model.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    processor().save_pretrained(folder)
    return model


def their_pixels(processor):
    return processor([Image.fromarray(image.numpy()) for image in IMAGES], return_tensors="pt").pixel_values


def head_input(model, pixels):
    seen = []
    model.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model(pixels)
    return seen[0].flatten(1)


def pooled(model, pixels):
    return getattr(model, "vision_model", model)(pixels).pooler_output.flatten(1)


def first_token(model, pixels):
    return model(pixels).last_hidden_state[:, 0]


def unmasked(model, pixels):
    model.config.mask_ratio = 0.0
    return first_token(model.vit, pixels)


def edit_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors", {"format": "pt"})


ARCHITECTURES = {
    "dinov2": (dinov2, plain, pooled),
    "siglip": (
        lambda: hf.SiglipModel(hf.SiglipConfig(vision_config=VIT, text_config=LAYERS)),
        lambda: hf.SiglipImageProcessor(size=SQUARE),
        pooled,
    ),
    "clip": (
        lambda: hf.CLIPVisionModel(hf.CLIPVisionConfig(**VIT)),
        lambda: hf.CLIPImageProcessor(size={"shortest_edge": SIDE}, crop_size=SQUARE),
        pooled,
    ),
    "resnet": (
        lambda: hf.ResNetForImageClassification(hf.ResNetConfig(embedding_size=8, **STAGES)),
        plain,
        head_input,
    ),
    "vit": (lambda: hf.ViTForImageClassification(hf.ViTConfig(**VIT)), plain, head_input),
    "vit with an untrained pooler": (lambda: hf.ViTModel(hf.ViTConfig(**VIT)), plain, first_token),
    "efficientnet": (
        lambda: hf.EfficientNetForImageClassification(
            hf.EfficientNetConfig(width_coefficient=0.1, depth_coefficient=0.1, hidden_dim=128)
        ),
        lambda: hf.EfficientNetImageProcessor(**UNCROPPED, rescale_offset=True, rescale_factor=1 / 127.5),
        head_input,
    ),
    "beit": (
        lambda: hf.BeitForImageClassification(hf.BeitConfig(**VIT, use_relative_position_bias=True)),
        lambda: hf.BeitImageProcessor(**UNCROPPED),
        head_input,
    ),
    "mobilevit": (
        lambda: hf.MobileViTForImageClassification(
            hf.MobileViTConfig(hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7, initializer_range=0.3)
        ),
        lambda: hf.MobileViTImageProcessor(size={"shortest_edge": SIDE}, crop_size=SQUARE),
        head_input,
    ),
    "ijepa": (
        lambda: hf.IJepaModel(hf.IJepaConfig(**VIT)),
        plain,
        lambda model, pixels: model(pixels).last_hidden_state.mean(dim=1),
    ),
    "segformer": (
        lambda: hf.SegformerForImageClassification(hf.SegformerConfig(**STAGES, num_attention_heads=[1] * 4)),
        lambda: hf.SegformerImageProcessor(size=SQUARE),
        head_input,
    ),
    "poolformer": (
        lambda: hf.PoolFormerForImageClassification(hf.PoolFormerConfig(**STAGES)),
        lambda: hf.PoolFormerImageProcessor(size={"shortest_edge": SIDE}, crop_size=SQUARE, crop_pct=1.0),
        head_input,
    ),
    "vit-mae": (
        lambda: hf.ViTMAEForPreTraining(
            hf.ViTMAEConfig(**VIT, **{f"decoder_{key}": value for key, value in LAYERS.items()})
        ),
        plain,
        unmasked,
    ),
}


@pytest.mark.parametrize("name", ARCHITECTURES)
@torch.no_grad()
def test_the_features_are_the_publishers_and_need_no_download_again(tmp_path, name):
    build, processor, features = ARCHITECTURES[name]
    pixels = their_pixels(processor())
    expected = features(publish(tmp_path / "published", build, processor), pixels)
    backbone = pretrained_backbone(str(tmp_path / "published"))
    torch.testing.assert_close(backbone(IMAGES), expected, rtol=1e-4, atol=1e-4)
    assert (backbone.spec.image_size, backbone.spec.revision) == (SIDE, None)
    torch.testing.assert_close(backbone.normalise(IMAGES), pixels, rtol=1e-4, atol=1e-4)
    backbone.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "published")
    torch.testing.assert_close(load_backbone(tmp_path / "saved")(IMAGES), backbone(IMAGES))


@pytest.mark.parametrize("name", ["dinov2", "vit", "segformer"])
def test_weights_are_saved_under_their_published_names(tmp_path, name):
    publish(tmp_path / "published", *ARCHITECTURES[name][:2])
    pretrained_backbone(str(tmp_path / "published")).save(tmp_path / "saved")
    load_backbone(tmp_path / "saved").save(tmp_path / "again")
    published = {
        key for key in load_file(tmp_path / "published/model.safetensors") if "classifier" not in key
    }
    assert set(load_file(tmp_path / "again/backbone.safetensors")) == published
    assert any("encoder.layer.0." in key or "encoder.block.0." in key for key in published)


def test_the_channel_order_and_the_pooling_reach_the_exported_graph(tmp_path):
    publish(tmp_path, ARCHITECTURES["ijepa"][0], ARCHITECTURES["mobilevit"][1])
    backbone = pretrained_backbone(str(tmp_path))
    session = open_session(trace_backbone(backbone).SerializeToString(), "cpu")
    assert backbone.spec.channels == "BGR"
    (features,) = session.run(None, {"images": IMAGES.numpy()})
    np.testing.assert_allclose(features, backbone(IMAGES).detach(), atol=1e-4)


def test_stated_normalisation_is_measured_exactly(tmp_path):
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    publish(tmp_path, processor=lambda: hf.BitImageProcessor(image_mean=mean, image_std=std))
    spec = pretrained_backbone(str(tmp_path), 16).spec
    assert (spec.mean, spec.std, spec.channels, spec.image_size) == (mean, std, "RGB", 16)


def test_the_processor_may_be_part_of_processor_config(tmp_path):
    publish(tmp_path)
    own = tmp_path / "preprocessor_config.json"
    (tmp_path / "processor_config.json").write_text(f'{{"image_processor": {own.read_text()}}}')
    own.unlink()
    spec = pretrained_backbone(str(tmp_path)).spec
    assert (spec.mean, spec.std, spec.image_size) == ((0.3, 0.5, 0.6), (0.2, 0.4, 0.3), SIDE)


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_the_weights_of_a_compiled_model_are_found(tmp_path, library):
    if library == "transformers" and hf.__version__.startswith("4."):
        pytest.skip("version 4 cannot rename a classifier's weights, so the folder is refused")
    folder = tmp_path / "net"
    timm_folder(folder, CLASSES) if library == "timm" else publish(folder, *ARCHITECTURES["vit"][:2])
    expected = pretrained_backbone(str(folder))(IMAGES)
    edit_weights(folder, lambda weights: {f"_orig_mod.{key}": value for key, value in weights.items()})
    torch.testing.assert_close(pretrained_backbone(str(folder))(IMAGES), expected)


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_a_missing_weight_is_named(tmp_path, library):
    folder, lost = tmp_path / "net", "bn1.weight" if library == "timm" else "layernorm.weight"
    timm_folder(folder, CLASSES) if library == "timm" else publish(folder)
    edit_weights(folder, lambda weights: {key: value for key, value in weights.items() if key != lost})
    with pytest.raises(InputError, match=lost):
        pretrained_backbone(str(folder))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("config.json", None, "cannot find the backbone"),
        ("config.json", "{", "not valid JSON"),
        ("preprocessor_config.json", None, "its image processor could not be read"),
        ("model.safetensors", "cut short", "cannot use"),
    ],
)
def test_a_folder_that_is_not_whole_is_refused(tmp_path, file, text, message):
    publish(tmp_path)
    (tmp_path / file).write_text(text) if text else (tmp_path / file).unlink()
    with pytest.raises(InputError, match=message):
        pretrained_backbone(str(tmp_path))


def test_a_processor_that_does_more_than_normalise_is_refused(tmp_path):
    publish(tmp_path, processor=lambda: hf.Swin2SRImageProcessor())  # It pads.
    with pytest.raises(InputError, match="its image processor does more"):
        pretrained_backbone(str(tmp_path), SIDE)


def test_an_architecture_with_no_pooling_is_refused(tmp_path):
    sizes = {"num_attention_heads": [1] * 4, "decoder_hidden_size": 8}
    publish(tmp_path, lambda: hf.GLPNModel(hf.GLPNConfig(**STAGES, **sizes)))
    with pytest.raises(InputError, match="no single feature vector"):
        pretrained_backbone(str(tmp_path))


def test_a_timm_network_whose_pooling_would_be_lost_is_refused(tmp_path, monkeypatch):
    # Some of timm's networks go back to average pooling when they lose their last layer.
    reset = timm.models.ResNet.reset_classifier
    monkeypatch.setattr(timm.models.ResNet, "reset_classifier", lambda self, count: reset(self, count, "avg"))
    timm_folder(tmp_path / "net", CLASSES)
    file = tmp_path / "net/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"model_args": {"global_pool": "max"}}))
    with pytest.raises(InputError, match="differ from those that its publisher's code computes"):
        pretrained_backbone(str(tmp_path / "net"), 64)


def test_a_timm_transformer_is_rebuilt_at_the_size_that_it_was_trained_at(tmp_path):
    save_file(timm.create_model("test_vit", img_size=SIDE).state_dict(), tmp_path / "model.safetensors")
    data = {"input_size": [3, SIDE, SIDE], "fixed_input_size": True}
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_vit", "pretrained_cfg": data}))
    backbone = pretrained_backbone(str(tmp_path))
    backbone.save(tmp_path / "saved")
    torch.testing.assert_close(load_backbone(tmp_path / "saved")(IMAGES), backbone(IMAGES))


def test_the_libraries_logging_is_left_as_it_was(tmp_path):
    def settings():
        bars = hf.logging.is_progress_bar_enabled(), huggingface_hub.utils.are_progress_bars_disabled()
        return hf.logging.get_verbosity(), bars

    hf.logging.set_verbosity_warning()
    hf.logging.enable_progress_bar()
    publish(tmp_path)
    before = settings()
    pretrained_backbone(str(tmp_path)).save(tmp_path / "saved")
    load_backbone(tmp_path / "saved")
    assert settings() == before


FIRST, SECOND = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves `<root>/<model>/<commit>/`. A model's last commit by name is its `main`."""

    def do_GET(self):
        model, route, revision, name, *_ = f"{urlsplit(self.path).path}///".partition("maker/")[2].split("/")
        folder = self.server.root / model
        commit = max(folder.glob("*"), default=folder).name if revision in ("main", "") else revision
        status, fault, body = 404, "EntryNotFound", b""
        if model == "gated":
            status, fault = 401, "GatedRepo"
        elif not (folder / commit).is_dir():
            fault = "RevisionNotFound"
        elif route in ("revision", ""):
            files = [{"rfilename": file.name} for file in (folder / commit).iterdir()]
            status, fault, body = (
                200,
                "",
                json.dumps({"id": model, "sha": commit, "siblings": files}).encode(),
            )
        elif (folder / commit / name).is_file():
            status, fault, body = 200, "", (folder / commit / name).read_bytes()
        self.send_response(status)
        headers = {"X-Error-Code": fault, "X-Repo-Commit": commit, "ETag": sha256(body).hexdigest()}
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


def fetched(name, revision):
    backbone = pretrained_backbone(name, None, revision)
    return backbone.spec.revision, backbone(IMAGES).tolist()


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The folder that a hub on loopback serves, and a function that fetches from it."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server,
        pytest.MonkeyPatch.context() as patch,
        # The libraries read the hub's address when they are imported, so the client is a new process.
        ProcessPoolExecutor(1, get_context("spawn")) as client,
    ):
        server.root = tmp_path_factory.mktemp("hub")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("HF_HOME", str(server.root / "client"))
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
            patch.delenv(name, raising=False)
        yield (
            server.root,
            lambda name, revision=None: client.submit(fetched, f"maker/{name}", revision).result(),
        )
        server.shutdown()


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_a_recorded_revision_outlasts_new_weights(hub, library):
    root, fetch = hub
    folder = root / library
    folder.mkdir()
    timm_folder(folder / FIRST, CLASSES) if library == "timm" else publish(folder / FIRST)
    revision, features = fetch(library)
    shutil.copytree(folder / FIRST, folder / SECOND)
    edit_weights(folder / SECOND, lambda weights: {key: 2 * value for key, value in weights.items()})
    latest, changed = fetch(library)
    assert (revision, latest) == (FIRST, SECOND) and changed != features
    assert fetch(library, FIRST) == (FIRST, features)


def test_the_hubs_refusals_say_what_to_do(hub):
    _, fetch = hub
    with pytest.raises(InputError, match=r"is gated.*hf auth login"):
        fetch("gated")
    with pytest.raises(InputError, match=f"at revision {FIRST}"):
        fetch("gone", FIRST)

"""Backbones: networks from pixels to one feature vector, with the normalisation that they were trained on."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from adapt.config.params import SMALL_CNN
from adapt.models.spec import BackboneSpec, read_spec
from serve.errors import InputError

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# Plain attention exports without the fused kernel's NaN checks, which slow onnxruntime down.
TRANSFORMERS_OPTIONS: dict[str, Any] = {
    "attn_implementation": "eager",
    "dtype": torch.float32,
    "trust_remote_code": False,
}


class Backbone(nn.Module):
    """N×H×W×3 pixels from 0 to 255, of any number type, to N×D features."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, network: nn.Module) -> None:
        super().__init__()
        self.spec = spec
        self.network = network
        self.register_buffer("mean", 255 * torch.tensor(spec.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(spec.std).view(3, 1, 1), persistent=False)
        self.eval()

    def forward(self, images: Tensor) -> Tensor:
        pixels = (images.permute(0, 3, 1, 2).float() - self.mean) / self.std
        if self.spec.library != "transformers":
            return self.network(pixels)
        output = self.network(pixel_values=pixels)
        pooled = getattr(output, "pooler_output", None)
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)

    def blank_images(self, count: int) -> Tensor:
        side = self.spec.image_size
        return torch.zeros(count, side, side, 3, dtype=torch.uint8, device=self.mean.device)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "backbone.json").write_text(self.spec.model_dump_json(indent=2), encoding="utf-8")
        save_model(self.network, str(folder / "backbone.safetensors"))


def load_backbone(folder: Path) -> Backbone:
    """The backbone that `Backbone.save` wrote."""
    spec = read_spec(folder)
    network = _untrained(spec)
    load_model(network, folder / "backbone.safetensors")
    return Backbone(spec, network)


def small_cnn(image_size: int | None = None) -> Backbone:
    """An untrained three-block network for small pictures such as digits."""
    spec = BackboneSpec(name=SMALL_CNN, library="small-cnn", image_size=image_size or 28)
    return Backbone(spec, _untrained(spec))


def pretrained_backbone(name: str, image_size: int | None = None, revision: str | None = None) -> Backbone:
    """A timm or transformers network, by Hugging Face name or from a folder with the same files."""
    config = _model_file(name, "config.json")  # The revision is not followed yet.
    if config is None:
        raise InputError(
            f"cannot find the backbone '{name}'. Give a Hugging Face name such as facebook/dinov2-small "
            "(its first use needs a connection), a folder with config.json and model.safetensors, "
            f"or {SMALL_CNN}."
        )
    try:
        load = _from_timm if "architecture" in config else _from_transformers
        backbone = load(name, config, image_size)
        with torch.no_grad():
            backbone(backbone.blank_images(1))
    except Exception as error:  # Each architecture fails in its own way.
        raise InputError(
            f"cannot use '{name}' as an image backbone; check backbone.name and backbone.image_size. {error}"
        ) from None
    return backbone


def _from_timm(name: str, config: dict[str, Any], image_size: int | None) -> Backbone:
    import timm

    source = "local-dir" if Path(name).is_dir() else "hf-hub"
    network = timm.create_model(f"{source}:{name}", pretrained=True)
    network.reset_classifier(0)  # type: ignore[operator]
    data = timm.data.resolve_model_data_config(network)
    # A transformer is built for one input size, which need not be its architecture's usual one.
    settings: Any = network.pretrained_cfg
    trained_at = {key: settings[key] for key in ("input_size", "fixed_input_size")}
    spec = BackboneSpec(
        name=name,
        library="timm",
        config={
            "model_name": config["architecture"],
            "pretrained_cfg_overlay": trained_at,
            **config.get("model_args", {}),
        },
        image_size=image_size or data["input_size"][-1],
        mean=data["mean"],
        std=data["std"],
    )
    return Backbone(spec, network)


def _from_transformers(name: str, config: dict[str, Any], image_size: int | None) -> Backbone:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network, loading = transformers.AutoModel.from_pretrained(
        name, use_safetensors=True, output_loading_info=True, **TRANSFORMERS_OPTIONS
    )
    network = getattr(network, "vision_model", network)
    # A classifier's checkpoint has no weights for the pooling layer, which would be left random.
    has_pooler = not any("pooler" in key for key in loading["missing_keys"])
    if not has_pooler:
        network.pooler = None
    processor = _model_file(name, "preprocessor_config.json") or {}
    spec = BackboneSpec(
        name=name,
        library="transformers",
        config={"model": json.loads(network.config.to_json_string(use_diff=False)), "pooler": has_pooler},
        image_size=image_size or _processor_size(processor),
        mean=processor.get("image_mean", IMAGENET_MEAN),
        std=processor.get("image_std", IMAGENET_STD),
    )
    return Backbone(spec, network)


def _processor_size(processor: dict[str, Any]) -> int:
    size = processor.get("crop_size") or processor.get("size") or 224
    return min(size.values()) if isinstance(size, dict) else size


def _model_file(name: str, filename: str) -> dict[str, Any] | None:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(name, filename) if Path(name).is_dir() else Path(hf_hub_download(name, filename))
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _untrained(spec: BackboneSpec) -> nn.Module:
    if spec.library == "timm":
        import timm

        headless = timm.create_model(**spec.config)
        headless.reset_classifier(0)  # type: ignore[operator]
        return headless
    if spec.library == "transformers":
        from transformers import AutoConfig, AutoModel

        network = AutoModel.from_config(AutoConfig.for_model(**spec.config["model"]), **TRANSFORMERS_OPTIONS)
        if not spec.config["pooler"]:
            network.pooler = None
        return network
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    # The coarse map is kept whole: a layer fitted to the known classes would blur the unknown ones.
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(3), nn.Flatten())

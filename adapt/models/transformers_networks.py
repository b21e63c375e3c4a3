"""Backbones from transformers. This module is imported only when one is used, since that takes seconds.

A network's stored `config` holds the library's own under "model". With "classifier", the network is the
architecture's image classifier without its last layer; otherwise it is the bare model.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from huggingface_hub import utils as hub
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModel,
    AutoModelForImageClassification,
    AutoTokenizer,
)

from adapt.models.published import Published

# Plain attention exports without the fused kernel's NaN checks, which slow onnxruntime down.
OPTIONS: dict[str, Any] = {"attn_implementation": "eager", "dtype": torch.float32, "trust_remote_code": False}
TEXT_IMAGE = ("siglip", "clip")


@contextmanager
def _quiet() -> Iterator[None]:
    """The library reports on every weight that it leaves out, which `_check_whole` judges instead."""
    logging = transformers.logging
    with ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if logging.is_progress_bar_enabled():
            if hub.are_progress_bars_disabled():
                restore.callback(hub.disable_progress_bars)
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield


@_quiet()
def fetch(name: str, revision: str | None, config: dict[str, Any], as_classifier: bool) -> Published:
    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        processor = AutoImageProcessor.from_pretrained(name, **source)
    except OSError:
        raise ValueError(
            "its image processor could not be read. A folder needs the files that the processor's "
            "save_pretrained writes, and a first download needs a connection"
        ) from None
    settings = AutoConfig.from_pretrained(name, **source)
    if settings.model_type == "vit_mae":
        # MAE's model is for pre-training, and hides patches at random. Its encoder is a plain ViT.
        settings = transformers.ViTConfig.from_dict(config | {"model_type": "vit"})

    def load_as(kind: Any) -> tuple[Any, dict[str, Any]]:
        return kind.from_pretrained(
            name,
            config=settings,
            use_safetensors=True,
            output_loading_info=True,
            key_mapping={r"_orig_mod\.": ""},  # torch.compile puts this in the names.
            **OPTIONS | source,
        )

    def pixels(image: Image.Image, **options: bool) -> Tensor:
        return processor(images=image, return_tensors="pt", **options)["pixel_values"]

    # Version 4 warns of an option that a processor does not have.
    as_given = {step: False for step in ("do_resize", "do_center_crop") if getattr(processor, step, False)}
    sample = pixels(Image.new("RGB", (224, 224)))
    whole, loading = load_as(AutoModel)
    network = _image_half(whole)
    as_classifier = as_classifier or _needs_classifier(settings, network(pixel_values=sample))
    if as_classifier:
        whole, loading = load_as(AutoModelForImageClassification)
        network = _without_last_layer(whole)
    _check_whole(whole, network, loading)
    stored = json.loads(network.config.to_json_string(use_diff=False)) | {"_name_or_path": ""}
    has_tokenizer = not Path(name).is_dir() or Path(name, "tokenizer_config.json").is_file()
    return Published(
        network,
        config={"model": stored, "classifier": as_classifier},
        reads_text=settings.model_type in TEXT_IMAGE and not as_classifier and has_tokenizer,
        size=min(sample.shape[2:]),
        pixels=lambda image: pixels(image, **as_given),
        features=lambda pixels: network(pixel_values=pixels)["logits" if as_classifier else "pooler_output"],
    )


@_quiet()
def load_classifier(folder: Path) -> tuple[nn.Module, nn.Module | None, str]:
    """The whole classifier, its head if that is one trained linear layer, and its processor's settings."""
    whole, loading = AutoModelForImageClassification.from_pretrained(
        folder, use_safetensors=True, output_loading_info=True, **OPTIONS
    )
    body = set(whole.base_model.modules())
    heads = {
        name: one for name, one in whole.named_modules() if isinstance(one, nn.Linear) and one not in body
    }
    is_trained = len(heads) == 1 and f"{next(iter(heads))}.weight" not in loading["missing_keys"]
    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    return whole, heads.popitem()[1] if is_trained else None, processor.to_json_string()


@_quiet()
def text_encoder(name: str, revision: str | None) -> Callable[[str], Tensor]:
    """From a text to the vector whose product with an image's unit-length features is their match's logit."""
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    whole = AutoModel.from_pretrained(name, revision=revision, use_safetensors=True, **OPTIONS)
    length = whole.config.text_config.max_position_embeddings

    @torch.no_grad()
    def encode(text: str) -> Tensor:
        # SigLIP was trained on texts that are padded to its full length, with no mask.
        tokens = tokenizer(
            text, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        pooled = whole.text_model(input_ids=tokens["input_ids"]).pooler_output[0]
        if hasattr(whole, "visual_projection"):  # CLIP's image features come before that layer.
            pooled = whole.text_projection(pooled) @ whole.visual_projection.weight
        return whole.logit_scale.exp() * pooled / pooled.norm()

    return encode


def _needs_classifier(settings: Any, output: Any) -> bool:
    """Whether the features are what the architecture's classifier reads, rather than the pooled output."""
    is_pooled = output.get("pooler_output") is not None
    if type(settings) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
        if not is_pooled:
            raise ValueError("its architecture defines no single feature vector for an image")
        return False
    with torch.device("meta"):
        classifier = AutoModelForImageClassification.from_config(settings, **OPTIONS)
    # ViT has a pooling layer that its classifier leaves out, and that most checkpoints never trained.
    return not is_pooled or getattr(classifier.base_model, "pooler", True) is None


def _image_half(model: Any) -> Any:
    """CLIP and its kin also hold a text model."""
    return getattr(model, "vision_model", model)


def _without_last_layer(classifier: Any) -> Any:
    """Its logits are then the features that the last layer read."""
    body = set(classifier.base_model.modules())
    for name, layer in list(classifier.named_modules()):
        if isinstance(layer, nn.Linear) and layer not in body:
            classifier.set_submodule(name, nn.Identity())
    return classifier


def _check_whole(whole: nn.Module, network: nn.Module, loading: dict[str, Any]) -> None:
    """The library leaves a missing weight random. `network` is the part of `whole` that is used."""
    # Integers are counters and computed indices, and a mask token serves only pre-training.
    weights = network.state_dict(keep_vars=True).values()
    used = {id(weight) for weight in weights if weight.is_floating_point()}
    missing = [
        name
        for name, weight in whole.state_dict(keep_vars=True).items()
        if name in loading["missing_keys"] and id(weight) in used and not name.endswith("mask_token")
    ]
    if missing:
        raise ValueError(
            f"transformers {transformers.__version__} finds no values for {len(missing)} of its "
            f"{len(used)} weights, such as {missing[0]}"
        )


def _skeleton(config: dict[str, Any]) -> Any:
    kind = AutoModelForImageClassification if config.get("classifier") else AutoModel
    with torch.device("meta"):
        return kind.from_config(AutoConfig.for_model(**config["model"]), **OPTIONS)


@_quiet()
def save(network: nn.Module, config: dict[str, Any], file: Path) -> None:
    """Layers are renamed between versions, but every version reads the names that save_pretrained writes."""
    with TemporaryDirectory() as folder:
        # A loaded model would write the names that it was loaded from.
        _skeleton(config).save_pretrained(folder, state_dict=network.state_dict(), max_shard_size="1000GB")
        shutil.move(Path(folder, "model.safetensors"), file)


@_quiet()
def load(config: dict[str, Any], file: Path) -> nn.Module:
    skeleton, weights = _skeleton(config), load_file(file)
    if hasattr(skeleton, "vision_model"):  # Version 4 wraps an image half once more.
        weights = {f"vision_model.{name}": weight for name, weight in weights.items()}
    whole, loading = type(skeleton).from_pretrained(
        None, config=skeleton.config, state_dict=weights, output_loading_info=True, **OPTIONS
    )
    network = _without_last_layer(whole) if config.get("classifier") else _image_half(whole)
    if not config.get("pooler", True):  # Format 1 went without a pooling layer that had no weights.
        network.pooler = None
    _check_whole(whole, network, loading)
    return network

"""A user's own classifier, as a backbone and the linear layer on top of it."""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from adapt.config.params import Preprocessing
from adapt.data.source_model import form_of
from adapt.models.backbones import Backbone, pretrained_backbone
from adapt.models.source import SourceClassifier, no_linear_head
from adapt.models.spec import BackboneSpec
from serve.errors import InputError
from serve.inference.resizing import Resize

IMAGENET_SIZE, IMAGENET_RESIZE = 224, Resize(0.875, "bilinear")
PILLOW_FILTERS = {2: "bilinear", 3: "bicubic"}

Whole = Callable[[Tensor], Any]
"""From normalised pixels to logits."""
Parts = tuple[Backbone, Tensor, Tensor | None, Whole]
"""The backbone, the head's weight and bias, and the whole network, to check them against."""


@torch.no_grad()
def import_classifier(
    path: Path, classes: int, architecture: str | None, preprocessing: Preprocessing
) -> tuple[SourceClassifier, Backbone]:
    form = form_of(path)
    if (form == "weights") != bool(architecture):
        remedy = (
            "leave --architecture out" if architecture else "name it with --architecture, such as resnet18"
        )
        raise InputError(f"{path} {'names' if architecture else 'does not name'} its architecture; {remedy}")
    if architecture:
        backbone, weight, bias, whole = _from_weights(path, architecture, preprocessing.size)
    else:
        read = {"timm": _from_timm, "transformers": _from_transformers, "onnx": _from_onnx}[form]
        backbone, weight, bias, whole = read(path, preprocessing.size)
    _check(path, backbone, weight, bias, whole)
    bias = torch.zeros(len(weight)) if bias is None else bias
    # A sigmoid's logit z is the second class's, and equals softmax(∓z/2).
    if len(weight) == 1 and classes == 2:
        weight, bias = (torch.cat([-part, part]) / 2 for part in (weight, bias))
    if len(weight) != classes:
        raise InputError(f"{path} has {len(weight)} outputs but {classes} class names; name each output once")
    classifier = SourceClassifier(weight.shape[1], classes, imported=True)
    classifier.head.direction.copy_(weight)
    classifier.head.length.copy_(weight.norm(dim=1))
    classifier.head.bias.copy_(bias)
    return classifier, Backbone(_overruled(backbone.spec, preprocessing), backbone.network)


def describe_preprocessing(spec: BackboneSpec) -> str:
    crop, method = resize = Resize.parse(spec.resize)
    size = spec.image_size
    framing = (
        f"resize to {resize.shorter_side(size)} and crop the middle {size}" if crop else f"stretch to {size}"
    )
    mean, std = (", ".join(f"{value:g}" for value in values) for values in (spec.mean, spec.std))
    return f"{framing} pixels ({method}), {spec.channels} from 0 to 1, mean {mean}, deviation {std}"


def _overruled(spec: BackboneSpec, preprocessing: Preprocessing) -> BackboneSpec:
    resize = Resize.parse(spec.resize)
    if preprocessing.crop is not None:
        resize = resize._replace(crop=preprocessing.crop or None)
    given = preprocessing.model_dump(include={"mean", "std", "channels"}, exclude_none=True)
    return spec.model_copy(update=given | {"resize": str(resize)})


def _check(path: Path, backbone: Backbone, weight: Tensor, bias: Tensor | None, whole: Whole) -> None:
    images = backbone.noise_images(2)
    try:
        ours = linear(backbone(images), weight, bias)
        theirs: Any = whole(backbone.normalise(images))
    except Exception as error:  # Each architecture fails in its own way.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{path} fails on a batch of two images of {backbone.spec.image_size} pixels ({cause}). "
            "It must take any batch size, and end in one linear layer; check --image-size too"
        ) from None
    if not torch.allclose(
        ours, theirs if isinstance(theirs, Tensor) else theirs.logits, rtol=1e-3, atol=1e-3
    ):
        raise no_linear_head(path)


def _parts(path: Path, backbone: Backbone, layer: Any, whole: nn.Module) -> Parts:
    if not isinstance(layer, nn.Linear | nn.Conv2d):
        raise no_linear_head(path)
    return backbone, layer.weight.flatten(1), layer.bias, whole.eval()


def _from_timm(folder: Path, size: int | None) -> Parts:
    import timm

    backbone = pretrained_backbone(str(folder), size)
    whole: Any = timm.create_model(f"local-dir:{folder}", pretrained=True)
    return _parts(folder, backbone, whole.get_classifier(), whole)


def _from_weights(file: Path, architecture: str, size: int | None) -> Parts:
    from adapt.models.state_dicts import last_layer, load_classifier

    whole: Any
    whole, spec = load_classifier(file, architecture, size)
    network = copy.deepcopy(whole)
    if spec.library == "timm":
        network.reset_classifier(0)
        return _parts(file, Backbone(spec, network), whole.get_classifier(), whole)
    network.set_submodule(name := last_layer(whole), nn.Identity())
    return _parts(file, Backbone(spec, network), whole.get_submodule(name), whole)


def _from_transformers(folder: Path, size: int | None) -> Parts:
    from adapt.models.transformers_networks import load_classifier

    backbone = pretrained_backbone(str(folder), size, as_classifier=True)
    whole, layer, processor = load_classifier(folder)
    spec = backbone.spec.model_copy(update={"resize": str(_processors_resize(json.loads(processor)))})
    return _parts(folder, Backbone(spec, backbone.network), layer, whole)


def _processors_resize(settings: dict[str, Any]) -> Resize:
    method, short = (
        PILLOW_FILTERS.get(settings.get("resample", 3), "bicubic"),
        settings["size"].get("shortest_edge"),
    )
    if settings.get("do_center_crop"):
        return Resize(settings["crop_size"]["height"] / (short or settings["size"]["height"]), method)
    # ConvNeXt's processor, which ResNet shares, stretches from 384 pixels on.
    return Resize(settings.get("crop_pct") if short and short < 384 else None, method)


def _from_onnx(file: Path, size: int | None) -> Parts:
    from adapt.models.onnx_classifiers import cut_classifier

    cut = cut_classifier(file)
    size = size or cut.size or IMAGENET_SIZE
    spec = BackboneSpec(name=file.name, library="onnx", image_size=size, resize=str(IMAGENET_RESIZE))
    return Backbone(spec, cut.network), cut.weight, cut.bias, cut.whole

"""A torchvision or timm classifier, from an architecture's name and weights. No pickled code runs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn

from adapt.models.spec import BackboneSpec
from adapt.utils.names import did_you_mean, first_few
from serve.errors import InputError
from serve.inference.resizing import Resize

WRAPPERS = ("state_dict", "model_state_dict", "model", "net", "weights")
"""Where a training script's checkpoint keeps the weights."""
PREFIX = re.compile(r"^((module|_orig_mod|model|net)\.)+")

Weights = dict[str, Tensor]


def load_classifier(file: Path, architecture: str, size: int | None) -> tuple[nn.Module, BackboneSpec]:
    """With its architecture's preprocessing. torchvision is tried first, unless `timm/` leads."""
    library, _, name = architecture.strip().lower().rpartition("/")
    known = {"torchvision": torchvision.models.list_models(torchvision.models), "timm": timm.list_models()}
    libraries = [one for one in known if library in ("", one) and name.partition(".")[0] in known[one]]
    if not libraries:
        hint = did_you_mean(name, [*known["torchvision"], *known["timm"]])
        raise InputError(f"{architecture!r} is no architecture of torchvision or timm. {hint}".strip())
    weights, faults = _read(file), []
    if not (matrices := [weight for weight in weights.values() if weight.ndim > 1]):
        raise InputError(f"{file} holds no weights; save them with torch.save(model.state_dict(), FILE)")
    classes = _outputs(weights, matrices)
    for one in libraries:
        network, spec = (
            _torchvision(name, classes, size, weights) if one == "torchvision" else _timm(name, classes, size)
        )
        if not (fault := _fill(network, weights)):
            return network.eval(), spec.model_copy(update={"name": file.name})
        faults.append(fault)
    raise InputError(f"{file} is not a {architecture}: {faults[0]}. Check --architecture")


def without_last_layer(config: dict[str, Any]) -> nn.Module:
    """An untrained torchvision network that gives what its last linear layer reads."""
    network = torchvision.models.get_model(**config)
    network.set_submodule(last_layer(network), nn.Identity())
    return network


def last_layer(network: nn.Module) -> str:
    if not (names := [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)]):
        raise InputError("this architecture does not end in a linear layer, so it cannot be adapted")
    return names[-1]


def _outputs(weights: Weights, matrices: list[Tensor]) -> int:
    """A safetensors file is sorted by name, so the head need not come last."""
    heads = [one for name, one in weights.items() if one.ndim == 2 and re.match("fc|head|classifier", name)]
    return len((heads or matrices)[-1])


def _read(file: Path) -> Weights:
    contents: Any
    try:
        contents = (
            load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
        )
    except Exception:  # The unpickler raises many types.
        raise InputError(
            f"{file} is damaged, or holds pickled code, which is never run. "
            "Save the weights alone, with torch.save(model.state_dict(), FILE)"
        ) from None
    contents = contents if isinstance(contents, Mapping) else {}
    contents = next((contents[key] for key in WRAPPERS if isinstance(contents.get(key), Mapping)), contents)
    return {PREFIX.sub("", str(name)): one for name, one in contents.items() if isinstance(one, Tensor)}


def _torchvision(
    name: str, classes: int, size: int | None, weights: Weights
) -> tuple[nn.Module, BackboneSpec]:
    # The first weights have the recipe that tutorials copy.
    recipe = next(iter(torchvision.models.get_model_weights(name))).transforms()
    config: dict[str, Any] = {"name": name, "num_classes": classes}
    config |= {"image_size": size} if size and name.startswith("vit_") else {}
    if name in ("googlenet", "inception_v3"):
        config |= {"init_weights": False, "aux_logits": any(key.lower().startswith("aux") for key in weights)}
        recipe.mean = recipe.std = (0.5, 0.5, 0.5)  # What ImageNet's become under their `transform_input`.
    spec = BackboneSpec(
        name=name,
        library="torchvision",
        config=config,
        image_size=size or recipe.crop_size[0],
        mean=recipe.mean,
        std=recipe.std,
        resize=str(Resize(recipe.crop_size[0] / recipe.resize_size[0], recipe.interpolation.value)),
    )
    return torchvision.models.get_model(**config), spec


def _timm(name: str, classes: int, size: int | None) -> tuple[nn.Module, BackboneSpec]:
    config: dict[str, Any] = {"model_name": name}
    if size and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        config["img_size"] = size
    data = timm.data.resolve_model_data_config(network := timm.create_model(**config, num_classes=classes))
    spec = BackboneSpec(
        name=name,
        library="timm",
        config=config,
        image_size=size or data["input_size"][-1],
        mean=data["mean"],
        std=data["std"],
        resize=str(
            Resize(None if data["crop_mode"] == "squash" else data["crop_pct"], data["interpolation"])
        ),
    )
    return network, spec


def _fill(network: nn.Module, weights: Weights) -> str:
    """What does not fit, or nothing once the weights are loaded."""
    wanted = network.state_dict()
    missing = sorted(
        name for name in wanted.keys() - weights.keys() if not name.endswith("num_batches_tracked")
    )
    extra = sorted(weights.keys() - wanted.keys())
    # A head that was replaced with dropout and a linear layer has `fc.1.weight` for `fc.weight`.
    if [re.sub(r"\.\d+(\.\w+)$", r"\1", name) for name in extra] == missing:
        weights = {
            dict(zip(extra, missing, strict=True)).get(name, name): one for name, one in weights.items()
        }
    elif missing or extra:
        return f"it lacks the weights {first_few(missing)}" if missing else f"it also has {first_few(extra)}"
    if others := [name for name, one in weights.items() if one.shape != wanted[name].shape]:
        return f"the weights {first_few(others)} have other shapes"
    network.load_state_dict(weights, strict=False)
    return ""

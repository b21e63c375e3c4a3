"""Backbones from timm. This module is imported only when one is used, since timm takes seconds to load."""

import copy
from typing import Any

import timm
from torchvision.transforms import Compose, Normalize, ToTensor

from adapt.models.published import Published


def fetch(name: str, revision: str | None, config: dict[str, Any]) -> Published:
    source = f"hf-hub:{name}@{revision}" if revision else f"local-dir:{name}"
    whole: Any = timm.create_model(source, pretrained=True).eval()
    network = copy.deepcopy(whole)
    network.reset_classifier(0)
    data = timm.data.resolve_model_data_config(whole)
    processor = Compose([ToTensor(), Normalize(data["mean"], data["std"])])
    # A transformer is built for one input size, which need not be its architecture's usual one.
    trained_at = {key: whole.pretrained_cfg[key] for key in ("input_size", "fixed_input_size")}
    arguments = {"model_name": config["architecture"], "pretrained_cfg_overlay": trained_at}
    return Published(
        network,
        config=arguments | config.get("model_args", {}),
        size=data["input_size"][-1],
        pixels=lambda image: processor(image).unsqueeze(0),
        features=lambda pixels: whole.forward_head(whole.forward_features(pixels), pre_logits=True),
    )


def untrained(config: dict[str, Any]) -> Any:
    network: Any = timm.create_model(**config)
    network.reset_classifier(0)
    return network

"""Class names as directions among a text-image backbone's features. The served model holds no text tower."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from adapt.data.cache import open_cache
from adapt.models.spec import BackboneSpec
from adapt.utils.console import progress
from adapt.utils.once import fingerprint
from serve.errors import InputError


def prompt(name: str, description: str = "") -> str:
    words = " ".join(re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name).split())
    subject = f"the character {name}" if len(name) == 1 else f"a photo of {words}"
    return f"{subject}, {description}" if description else subject


def in_order(vectors: Mapping[str, Tensor], classes: Sequence[str], device: torch.device) -> Tensor | None:
    return torch.stack([vectors[name] for name in classes]).to(device) if vectors else None


def encode_classes(spec: BackboneSpec, descriptions: Mapping[str, str]) -> dict[str, Tensor]:
    """A vector for each class, given its description or an empty one. Empty if the backbone reads no text."""
    if not spec.reads_text or not descriptions:
        return {}
    texts = {name: prompt(name, description) for name, description in descriptions.items()}
    with open_cache(f"texts-{fingerprint(spec.name, spec.revision)}") as cache:
        # A folder has no revision, and its weights may have changed.
        if lacking := sorted(cache.lacking(texts.values()) if spec.revision else set(texts.values())):
            vectors = _encoded(spec, lacking)
            if not spec.revision:
                return {name: torch.from_numpy(vectors[text].copy()) for name, text in texts.items()}
            cache.put(vectors.items())
        return dict(
            zip(texts, map(torch.tensor, np.concatenate(list(cache.read(texts.values())))), strict=True)
        )


def load_text_encoder(spec: BackboneSpec) -> Callable[[str], Tensor]:
    from adapt.models.transformers_networks import text_encoder

    try:
        return text_encoder(spec.name, spec.revision)
    except (ImportError, OSError, ValueError) as error:
        raise InputError(f"cannot load the text model of '{spec.name}': {error}") from None


def _encoded(spec: BackboneSpec, texts: list[str]) -> dict[str, np.ndarray]:
    encode = load_text_encoder(spec)
    return {text: encode(text).numpy() for text in progress(texts, "Reading the class names", len(texts))}

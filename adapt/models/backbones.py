"""Backbones: networks from pixels to one feature vector, with the preprocessing that they were trained on."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from PIL import Image
from safetensors.torch import load_file, load_model, save_model
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from adapt.config.params import LAYERS, SMALL_CNN
from adapt.models.published import Published, find_config
from adapt.models.spec import BackboneSpec, Layers, read_spec
from serve.errors import InputError

WEIGHTS_FILE = "backbone.safetensors"


class Backbone(nn.Module):
    """N×H×W×3 RGB pixels from 0 to 255, of any number type, to N×D features."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, network: nn.Module) -> None:
        super().__init__()
        self.spec = spec
        self.network = network
        self.register_buffer("mean", 255 * torch.tensor(spec.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(spec.std).view(3, 1, 1), persistent=False)
        self.eval()

    def normalise(self, images: Tensor) -> Tensor:
        pixels = images.permute(0, 3, 1, 2).float()
        return ((pixels.flip(1) if self.spec.channels == "BGR" else pixels) - self.mean) / self.std

    def forward(self, images: Tensor) -> Tensor:
        pixels = self.normalise(images)
        if self.spec.library != "transformers":
            return self.network(pixels)
        if layers := self.spec.layers:
            tokens = self.tokens(pixels, layers.blocks)
            centre = tokens.new_tensor(layers.centre).view(len(layers.scales), -1)
            return ((tokens - centre) / tokens.new_tensor(layers.scales).unsqueeze(1)).flatten(1)
        output = self.network(pixel_values=pixels)
        if self.spec.config.get("classifier"):
            return output.logits
        pooled = getattr(output, "pooler_output", None)
        # Only a source model of format 1 can have been trained on the first token.
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)

    def tokens(self, pixels: Tensor, blocks: Sequence[int]) -> Tensor:
        """N × 2·blocks × C: after each block, the first token and the mean of the others, at unit length."""
        states = self.network(pixel_values=pixels, output_hidden_states=True).hidden_states
        normal = (layer_norm(states[block], states[block].shape[2:]) for block in blocks)
        parts = [part for state in normal for part in (state[:, 0], state[:, 1:].mean(dim=1))]
        return normalize(torch.stack(parts, dim=1), dim=2)

    @torch.no_grad()
    def with_layers(self, images: Tensor) -> "Backbone":
        """The same network, read after each quarter of its blocks. `images` set the centre and the scales."""
        if not (depth := self.spec.config.get("model", {}).get("num_hidden_layers")):
            raise InputError(f"'{self.spec.name}' is not a plain transformer; leave {LAYERS} out of its name")
        blocks = sorted({math.ceil(depth * quarter / 4) for quarter in range(1, 5)})
        tokens = self.tokens(self.normalise(images), blocks).double()
        layers = Layers(
            blocks=blocks,
            centre=tokens.mean(dim=0).round(decimals=4).flatten().tolist(),
            scales=tokens.var(dim=0).sum(dim=1).sqrt().round(decimals=3).clamp_min(1e-3).tolist(),
        )
        return Backbone(self.spec.model_copy(update={"layers": layers, "reads_text": False}), self.network)

    def blank_images(self, count: int) -> Tensor:
        side = self.spec.image_size
        return torch.zeros(count, side, side, 3, dtype=torch.uint8, device=self.mean.device)

    def noise_images(self, count: int) -> Tensor:
        """The same ones every time."""
        return self.blank_images(count).cpu().random_(generator=torch.Generator().manual_seed(0))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.spec.save(folder)
        if self.spec.library == "transformers":
            from adapt.models import transformers_networks

            transformers_networks.save(self.network, self.spec.config, folder / WEIGHTS_FILE)
        else:
            save_model(self.network, str(folder / WEIGHTS_FILE))


def load_backbone(folder: Path) -> Backbone:
    """The backbone that `Backbone.save` wrote."""
    spec = read_spec(folder)
    if spec.library == "transformers":
        from adapt.models import transformers_networks

        return Backbone(spec, transformers_networks.load(spec.config, folder / WEIGHTS_FILE))
    if spec.library == "timm":
        from adapt.models import timm_networks

        network = timm_networks.untrained(spec.config)
    elif spec.library == "torchvision":
        from adapt.models.state_dicts import without_last_layer

        network = without_last_layer(spec.config)
    elif spec.library == "onnx":
        from adapt.models.onnx_classifiers import OnnxNetwork

        return Backbone(spec, OnnxNetwork(**load_file(folder / WEIGHTS_FILE)))
    else:
        network = small_cnn().network
    load_model(network, folder / WEIGHTS_FILE)
    return Backbone(spec, network)


def small_cnn(image_size: int | None = None) -> Backbone:
    """An untrained three-block network for small pictures such as digits."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    # The coarse map is kept whole: a layer fitted to the known classes would blur the unknown ones.
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(3), nn.Flatten())
    return Backbone(BackboneSpec(name=SMALL_CNN, library="small-cnn", image_size=image_size or 28), network)


@torch.no_grad()
def pretrained_backbone(
    name: str, image_size: int | None = None, revision: str | None = None, as_classifier: bool = False
) -> Backbone:
    """A timm or transformers network, from a folder or by Hugging Face name, at `revision` if given.

    With `as_classifier`, its features are what its own classification head reads.
    """
    config, revision = find_config(name, revision)
    library: Literal["timm", "transformers"] = "timm" if "architecture" in config else "transformers"
    try:
        if library == "timm":
            from adapt.models import timm_networks

            published = timm_networks.fetch(name, revision, config)
        else:
            from adapt.models import transformers_networks

            published = transformers_networks.fetch(name, revision, config, as_classifier)

        size = image_size or published.size
        spec = BackboneSpec(
            name=name,
            revision=revision,
            library=library,
            config=published.config,
            image_size=size,
            reads_text=published.reads_text,
            **published.normalisation(size),
        )
        backbone = Backbone(spec, published.network)
        _check_against(published, backbone)
    except Exception as error:  # Each architecture fails in its own way.
        raise InputError(
            f"cannot use '{name}' as an image backbone: {str(error).rstrip('.')}. "
            "Check backbone.name and backbone.image_size."
        ) from None
    return backbone


def _check_against(published: Published, backbone: Backbone) -> None:
    """Ours runs in a batch and theirs alone, which also shows up features that depend on chance."""
    images = backbone.noise_images(2)
    images[0] //= 2  # A processor that adapts to each image would pass on pixels that span the whole range.
    pixels = published.pixels(Image.fromarray(images[0].numpy()))
    if not _agree(backbone.normalise(images[:1]), pixels):
        raise ValueError("its image processor does more than resize, rescale and normalise")
    if not _agree(backbone(images)[:1], published.features(pixels).flatten(1)):
        raise ValueError("its features here differ from those that its publisher's code computes")


def _agree(ours: Tensor, theirs: Tensor) -> bool:
    return ours.shape == theirs.shape and bool((ours - theirs).norm() <= 1e-3 * theirs.norm())

"""Tuning few of a backbone's weights: its normalisation layers, and low-rank updates of its linear layers."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, cross_entropy, grid_sample, linear, normalize

from adapt.data.samples import Pixels
from adapt.models.backbones import Backbone
from adapt.models.network import Network
from adapt.training.minibatches import Batches
from adapt.training.optimisation import Optimiser, in_mixed_precision
from adapt.training.source import LABEL_SMOOTHING, logistic_regression
from adapt.training.steps import training_steps

RANK = 8
LEARNING_RATE = 2e-3
STEPS = (150, 600)
WORK = 3e13
"""Steps × weights × pixels of an image: a few minutes on two cores. STEPS bounds it."""
JITTER = 0.15
HEAD_EXAMPLES = 256
NORMS = (nn.LayerNorm, nn.GroupNorm, nn.BatchNorm2d)


class Group(NamedTuple):
    """Labelled images, and how many of them each step takes."""

    images: Pixels
    labels: Tensor
    per_step: int


class LowRank(nn.Module):
    """y = (W + BA)x + b, of which only A and B are trained (Hu et al., ICLR 2022)."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self.down = nn.Parameter(torch.randn_like(layer.weight[:1].expand(RANK, -1)) / layer.in_features**0.5)
        self.up = nn.Parameter(layer.weight.new_zeros(layer.out_features, RANK))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layer(inputs) + linear(linear(inputs, self.down), self.up)

    @property
    def weight(self) -> Tensor:
        """Some attentions, such as BEiT's and EVA's, read this and never call the layer."""
        return self.layer.weight + self.up @ self.down

    @property
    def bias(self) -> Tensor | None:
        return self.layer.bias

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        self.layer.weight.copy_(self.weight)
        return self.layer


class _Head(nn.Module):
    """Starts as the logistic regression on the frozen features."""

    def __init__(self, features: Tensor, labels: Tensor, classes: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(features.mean(dim=0))
        self.weights = nn.Parameter(logistic_regression(normalize(features - self.centre), labels, classes))

    def forward(self, features: Tensor) -> Tensor:
        return linear(normalize(features - self.centre), self.weights[:, :-1], self.weights[:, -1])


def step_count(backbone: Backbone) -> int:
    cost = sum(weight.numel() for weight in backbone.parameters()) * backbone.spec.image_size**2
    return min(max(round(WORK / cost), STEPS[0]), STEPS[1])


def lightly_tuned(backbone: Backbone, groups: Sequence[Group], classes: int) -> Backbone:
    """A copy with the same layers, trained by cross-entropy. The first group is the source."""
    backbone = copy.deepcopy(backbone).eval().requires_grad_(False)
    groups = [group for group in groups if len(group.images)]
    shown = [torch.randperm(len(group.images))[:HEAD_EXAMPLES] for group in groups]
    features = [group.images.take(rows).features(backbone) for group, rows in zip(groups, shown, strict=True)]
    labels = [group.labels[rows] for group, rows in zip(groups, shown, strict=True)]
    network = Network(backbone, _Head(torch.cat(features), torch.cat(labels), classes))
    # Where the source is grey, colour cannot be what tells the classes apart.
    is_grey = bool(groups[0].images.view(shown[0][:32]).std(dim=3).mean() < 1)

    adapted = _add_low_rank(backbone)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    steps = step_count(backbone)
    optimiser = Optimiser(torch.optim.Adam(weights, LEARNING_RATE), decay=10 / steps)
    draws = [Batches(len(group.images), group.per_step, group.images.read_ahead) for group in groups]
    for _ in training_steps("Tuning the backbone", steps, network, optimiser, *draws):
        batches = [(group, next(draw)) for group, draw in zip(groups, draws, strict=True)]
        images = jittered(torch.cat([group.images.view(rows, "weak") for group, rows in batches]))
        logits = network.classifier(in_mixed_precision(backbone, recoloured(images) if is_grey else images))
        targets = torch.cat([group.labels[rows] for group, rows in batches])
        optimiser.step(cross_entropy(logits, targets, label_smoothing=LABEL_SMOOTHING))
    for name, layer in adapted.items():
        backbone.set_submodule(name, layer.merged())
    return backbone


def _add_low_rank(backbone: Backbone) -> dict[str, LowRank]:
    """Also lets the normalisation layers learn."""
    adapted = {name: LowRank(layer) for name, layer in backbone.named_modules() if type(layer) is nn.Linear}
    for layer in backbone.modules():
        if isinstance(layer, NORMS):
            layer.requires_grad_()
    for name, layer in adapted.items():
        backbone.set_submodule(name, layer)
    return adapted


def jittered(images: Tensor) -> Tensor:
    """N×H×W×3 images, each under its own small affine map."""
    maps = torch.eye(2, 3) * 1.1 + JITTER * (2 * torch.rand(len(images), 2, 3) - 1)
    planes = images.permute(0, 3, 1, 2)
    grid = affine_grid(maps.to(images.device), list(planes.shape), align_corners=False)
    return grid_sample(planes, grid, padding_mode="border", align_corners=False).permute(0, 2, 3, 1)


def recoloured(images: Tensor) -> Tensor:
    """Half of the images get two random colours in place of their darkest and their lightest."""
    grey = images.mean(dim=3, keepdim=True)
    low, high = grey.amin(dim=(1, 2), keepdim=True), grey.amax(dim=(1, 2), keepdim=True)
    dark, light, chance = torch.rand(3, len(images), 1, 1, 3).to(images.device)
    painted = 255 * dark.lerp(light, (grey - low) / (high - low).clamp_min(1))
    return torch.where(chance[..., :1] < 0.5, painted, images)

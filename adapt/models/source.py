"""The source model's classifier, in SHOT's form (Liang, Hu and Feng, ICML 2020)."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from adapt.models.network import Evidence
from serve.errors import InputError

WIDTH = 256
NEVER = -30.0
SCATTER_RANK = 64


class WeightNormalised(nn.Module):
    """A linear layer whose rows are a direction times a length."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.direction = nn.Parameter(nn.init.xavier_normal_(torch.empty(outputs, inputs)))
        self.length = nn.Parameter(self.direction.detach().norm(dim=1))
        self.bias = nn.Parameter(torch.zeros(outputs))

    @property
    def weight(self) -> Tensor:
        return normalize(self.direction, dim=1) * self.length.unsqueeze(1)

    def forward(self, embedding: Tensor) -> Tensor:
        return linear(embedding, self.weight, self.bias)


class SourceClassifier(nn.Module):
    """Unit-length features → Linear → BatchNorm → a weight-normalised head.

    An `imported` one stands for a user's own linear classifier: its bottleneck starts as the identity.
    One `from_names` has seen no image, and its classes are those of a text-image backbone's text model.
    """

    class_means: Tensor
    """K×D: each class's mean unit-length source feature; zeros where the source data was never seen."""
    probe: Tensor
    """K×(D + 1): weights and bias of a logistic regression on unit-length features; zeros if not fitted."""
    scatter: Tensor
    """SCATTER_RANK×D: F, where FᵀF ≈ the within-class covariance of unit-length features; or zeros."""

    def __init__(self, features: int, classes: int, imported: bool = False, from_names: bool = False) -> None:
        super().__init__()
        self.imported, self.from_names = imported, from_names
        width = features if imported else WIDTH
        projection = nn.Linear(features, width)
        if imported:
            nn.init.eye_(projection.weight)
            nn.init.zeros_(projection.bias)
        self.bottleneck = nn.Sequential(projection, nn.Identity() if imported else nn.BatchNorm1d(width))
        self.head = WeightNormalised(width, classes)
        self.register_buffer("class_means", torch.zeros(classes, features))
        self.register_buffer("probe", torch.zeros(classes, features + 1))
        self.register_buffer("scatter", torch.zeros(SCATTER_RANK, features))
        self.eval()

    @property
    def feature_size(self) -> int:
        return self.class_means.shape[1]

    def embed(self, features: Tensor) -> Tensor:
        return self.bottleneck(features if self.imported else normalize(features, dim=1))

    def forward(self, features: Tensor) -> Evidence:
        embedding = self.embed(features)
        return Evidence.of_logits(self.head(embedding), embedding)

    @torch.no_grad()
    def widened(self, positions: Sequence[int], classes: int) -> Self:
        """A copy with `classes` outputs and its own at `positions`. It never predicts the others."""

        def spread(rows: Tensor, fill: float) -> Tensor:
            wide = rows.new_full((classes, *rows.shape[1:]), fill)
            wide[list(positions)] = rows
            return wide

        wide = copy.deepcopy(self)
        wide.head.direction = nn.Parameter(spread(self.head.direction, 1))
        wide.head.length = nn.Parameter(spread(self.head.length, 0))
        wide.head.bias = nn.Parameter(spread(self.head.bias, NEVER))
        wide.class_means = spread(self.class_means, 0)
        wide.probe = spread(self.probe, 0)
        return wide


def no_linear_head(path: Path) -> InputError:
    return InputError(
        f"{path} does not end in one linear layer on its pooled features, so it cannot be adapted"
    )

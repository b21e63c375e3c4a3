"""The part of SPL-OSDA that is exported: the end of F, the classifier G_C and the heads G_1..G_m."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.models.network import Evidence, margin

WIDTH = 256


class Heads(nn.Module):
    """M linear heads, each with a random start of its own."""

    def __init__(self, count: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(count, WIDTH, classes).uniform_(-1, 1) / WIDTH**0.5)
        self.bias = nn.Parameter(torch.zeros(count, 1, classes))

    def forward(self, embedding: Tensor) -> Tensor:
        """M×N×K logits, from N×E rows that all heads read or from M×N×E, a batch for each."""
        return embedding @ self.weight + self.bias


class OpenSetClassifier(nn.Module):
    """Unit-length features → Linear → BatchNorm → ReLU, read by G_C (K + 1 outputs) and by the heads."""

    def __init__(self, features: int, classes: int, heads: int) -> None:
        super().__init__()
        self.bottleneck = nn.Sequential(nn.Linear(features, WIDTH), nn.BatchNorm1d(WIDTH), nn.ReLU())
        self.main = nn.Linear(WIDTH, classes + 1)
        self.heads = Heads(heads, classes) if heads else None

    def embed(self, features: Tensor) -> Tensor:
        return self.bottleneck(normalize(features, dim=1))

    def unknown(self, embedding: Tensor) -> Tensor:
        """u, G_C's last output."""
        return self.main(embedding).softmax(dim=1)[:, -1]

    def forward(self, features: Tensor) -> Evidence:
        embedding = self.embed(features)
        probabilities = self.main(embedding)[:, :-1].softmax(dim=1)
        heads = probabilities.unsqueeze(0) if self.heads is None else self.heads(embedding).softmax(dim=2)
        query_score = 1 - margin(probabilities)
        return Evidence(probabilities, heads.transpose(0, 1), self.unknown(embedding), query_score, embedding)

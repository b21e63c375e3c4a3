"""The space in which `auto` compares images. It is fitted to the pool, with no labels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.methods.auto.graph import nearest

POWER = 0.7
WIDTH = 256
WHITENING = 0.5
CLOSE_NEIGHBOURS = 5
SMALL_POOL = 200
"""A pool of this size is whitened half as much as a large one, since its neighbours say less."""


def whitener(scatter: Tensor, strength: float) -> Tensor:
    """(s·C + (1 − s)·λ̄·I)^(−1/2), up to a rotation, for a scatter matrix C with mean eigenvalue λ̄."""
    values, vectors = torch.linalg.eigh(scatter)
    return vectors * (values.mean().lerp(values, strength).clamp_min(0) + 1e-8).rsqrt()


def compressed(features: Tensor) -> Tensor:
    """sign(x)·|x|^POWER at unit length, so that a few large features do not decide every cosine."""
    return normalize(features.sign() * features.abs() ** POWER, dim=1)


class Space(nn.Module):
    """Moves `centre` to the origin, and shrinks the directions in which close neighbours differ.

    Neighbours mostly share a class, so those directions are the ones that do not tell classes apart.
    The axes span the classes' `directions` too, which a small or narrow pool does not.
    """

    centre: Tensor
    projection: Tensor

    def __init__(self, pool: Tensor, centre: Tensor, directions: Tensor, whitening: float) -> None:
        super().__init__()
        self.centre = nn.Buffer(centre)
        centred = self.centred(pool)
        if pool.shape[1] > WIDTH:
            spanned = torch.cat([centred, directions])
            axes = torch.svd_lowrank(spanned, min(WIDTH, len(spanned)))[2]
        else:
            axes = torch.eye(pool.shape[1], device=pool.device)
        points = normalize(centred @ axes, dim=1)
        steps = (points.unsqueeze(1) - points[nearest(points, CLOSE_NEIGHBOURS)[1]]).flatten(0, 1)
        strength = whitening * len(pool) / (len(pool) + SMALL_POOL)
        self.projection = nn.Buffer(axes @ whitener(steps.T @ steps / len(steps), strength))

    def centred(self, features: Tensor) -> Tensor:
        return normalize(compressed(features) - self.centre, dim=1)

    def forward(self, centred: Tensor) -> Tensor:
        return normalize(centred @ self.projection, dim=1)

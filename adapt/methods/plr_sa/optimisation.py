"""PLR-SA's two optimisers, and two ways to make a step cheaper."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from adapt.methods.plr_sa.layers import Encoder
from adapt.methods.plr_sa.options import Options
from adapt.training.minibatches import Batches
from adapt.utils.console import progress


def minimise(loss: Callable[[float], Tensor], layers: nn.Module, options: Options) -> None:
    """Q steps at a constant rate on `loss(q/Q)`, for q = 1..Q."""
    rate, decay = options.learning_rate, options.weight_decay
    optimiser = (
        torch.optim.Adam(layers.parameters(), rate or 1e-3, weight_decay=decay, fused=True)
        if options.optimiser == "adam"
        else torch.optim.SGD(
            layers.parameters(), rate or 0.1, 0.9, weight_decay=decay, nesterov=True, fused=True
        )
    )
    for step in progress(range(1, options.steps + 1), "Training PLR-SA", options.steps):
        optimiser.zero_grad()
        loss(step / options.steps).backward()
        optimiser.step()


@contextmanager
def within_span(encoder: Encoder, inputs: Tensor, options: Options) -> Iterator[Tensor]:
    """Yields the N×D `inputs` as `encoder` reads them inside the block: as N×N, under SGD and if N ≤ D/2.

    The first layer's gradient lies in the span of its inputs, and SGD (not Adam) commutes with a rotation.
    So an orthonormal basis of that span gives the very same steps. Only the initial noise outside it is lost.
    """
    if options.optimiser != "sgd" or 2 * len(inputs) > inputs.shape[1]:
        yield inputs
        return
    basis = torch.linalg.qr(inputs.T).Q
    encoder.change_basis(basis)
    yield inputs @ basis
    encoder.change_basis(basis.T)


def stratified_batches(labels: Tensor, size: int | None) -> Iterator[Tensor]:
    """Endless batches of about `size` rows. Each class has its share, rounded up, so it has a centroid."""
    size = size or len(labels)
    classes = labels.cpu().argsort(stable=True).split(labels.bincount().tolist())
    draws = [(rows, Batches(len(rows), math.ceil(size * len(rows) / len(labels)))) for rows in classes]
    while True:
        yield torch.cat([rows[next(picks)] for rows, picks in draws])

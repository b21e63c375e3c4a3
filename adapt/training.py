"""Pieces that every training loop shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from serve.errors import InputError
from serve.runtime import Device


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but PyTorch finds no GPU; set `device` to auto or cpu")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """PyTorch's random numbers start from `seed` inside the block, and go on as before after it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def batches(count: int, size: int) -> Iterator[Tensor]:
    """Endless batches of min(size, count) rows, shuffled anew each epoch. A last partial batch is dropped."""
    size = min(size, count)
    while True:
        yield from torch.randperm(count)[: count - count % max(size, 1)].split(max(size, 1))


def reverse_gradient(values: Tensor, factor: float = 1.0) -> Tensor:
    """`values` going forward; −factor times the gradient going back (Ganin and Lempitsky, ICML 2015)."""
    return values.detach() - factor * (values - values.detach())


class Sgd:
    """SGD with Nesterov momentum 0.9. A backbone learns at a tenth of the new layers' rate."""

    def __init__(
        self,
        backbone: nn.Module,
        layers: nn.Module,
        learning_rate: float,
        weight_decay: float,
        decay: Callable[[int], float],
    ) -> None:
        """`decay` gives the rate's factor at each step."""
        groups = [
            {"params": list(backbone.parameters()), "lr": learning_rate / 10},
            {"params": list(layers.parameters()), "lr": learning_rate},
        ]
        self._optimiser = torch.optim.SGD(
            groups, momentum=0.9, nesterov=True, weight_decay=weight_decay, fused=True
        )
        self._schedule = LambdaLR(self._optimiser, decay)

    def step(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._schedule.step()

"""Pieces that every training loop shares."""

import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from serve.errors import InputError
from serve.inference.runtime import Device

_global_state = threading.RLock()


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but PyTorch finds no GPU; set `device` to auto or cpu")
    if device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.init()  # So that `seeded` finds its generators.
    return torch.device("cuda")


def has_fast_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def in_mixed_precision(backbone: nn.Module, inputs: Tensor) -> Tensor:
    """A training step's features, in fp32. bfloat16 has the same range, so no loss needs scaling."""
    if not has_fast_bfloat16(inputs.device):
        return backbone(inputs)
    with torch.autocast(inputs.device.type, torch.bfloat16):
        return backbone(inputs).float()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Inside the block, PyTorch's random numbers start from `seed` and convolutions use no TF32.

    Both are process-wide, so the blocks of different threads take turns, and each restores what it found.
    """
    # Asking a GPU for its state would start CUDA, which `device: cpu` must not.
    gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    with _global_state, torch.random.fork_rng(range(len(gpus)), device_type="cuda"):
        # Not `torch.manual_seed`, which leaves a seed waiting for a CUDA that starts later.
        for generator in (torch.default_generator, *gpus):
            generator.manual_seed(seed)
        precision = convolutions.fp32_precision
        if gpus:  # Thresholds are set on PyTorch's features, and TF32 would move them from the served ones.
            convolutions.fp32_precision = "ieee"
        try:
            yield
        finally:
            convolutions.fp32_precision = precision


def reverse_gradient(values: Tensor, factor: float = 1.0) -> Tensor:
    """`values` going forward; −factor times the gradient going back (Ganin and Lempitsky, ICML 2015)."""
    return values.detach() - factor * (values - values.detach())


def reversal_ramp(done: float) -> float:
    """2 / (1 + exp(−10 t)) − 1, the factor when a share t of the training is done (Ganin and Lempitsky)."""
    return 2 / (1 + math.exp(-10 * done)) - 1


def rate_factor(step: int, decay: float) -> float:
    """lr / lr₀ = (1 + γ step)^−0.75, with γ the `decay`. SHOT's γ is 10 / the number of steps."""
    return (1 + decay * step) ** -0.75


def parameter_groups(backbone: nn.Module, layers: nn.Module, learning_rate: float) -> list[dict[str, Any]]:
    """A backbone learns at a tenth of the new layers' rate."""
    return [
        {"params": list(backbone.parameters()), "lr": learning_rate / 10},
        {"params": list(layers.parameters()), "lr": learning_rate},
    ]


class Optimiser:
    """A PyTorch optimiser whose rates fall by `rate_factor`, and whose state fits into a checkpoint."""

    def __init__(self, optimiser: torch.optim.Optimizer, decay: float = 0) -> None:
        self._optimiser, self._decay, self._steps = optimiser, decay, 0
        self._rates = [group["lr"] for group in optimiser.param_groups]
        self._weights = [weight for group in optimiser.param_groups for weight in group["params"]]

    def step(self, loss: Tensor) -> None:
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor(self._steps, self._decay)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._steps += 1

    def clear_averages(self) -> None:
        self._optimiser.state.clear()

    def state_dict(self) -> dict[str, Tensor]:
        return {"steps": torch.tensor(self._steps)} | {
            f"{number}.{name}": values
            for number, weight in enumerate(self._weights)
            for name, values in self._optimiser.state.get(weight, {}).items()
        }

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._steps = int(state["steps"])
        for key in state.keys() - {"steps"}:
            number, name = key.split(".")
            weight, values = self._weights[int(number)], state[key]
            # A fused step needs the weight's own memory layout.
            self._optimiser.state[weight][name] = (
                torch.empty_like(weight).copy_(values) if values.dim() else values
            )


class Sgd(Optimiser):
    """SGD with Nesterov momentum 0.9."""

    def __init__(
        self, backbone: nn.Module, layers: nn.Module, learning_rate: float, weight_decay: float, decay: float
    ) -> None:
        groups = parameter_groups(backbone, layers, learning_rate)
        sgd = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=weight_decay, fused=True)
        super().__init__(sgd, decay)

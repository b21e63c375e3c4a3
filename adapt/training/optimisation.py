"""Pieces that every training loop shares."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from serve.errors import InputError
from serve.inference.runtime import Device


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but PyTorch finds no GPU; set `device` to auto or cpu")
    if device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    # Thresholds are set on PyTorch's features, which TF32 would move away from those that are served.
    torch.backends.cudnn.allow_tf32 = False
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
    """PyTorch's random numbers start from `seed` inside the block, and go on as before after it."""
    # Asking a GPU for its state would start CUDA, which `device: cpu` must not.
    gpus = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
    with torch.random.fork_rng(devices=range(gpus)):
        torch.manual_seed(seed)
        yield


def reverse_gradient(values: Tensor, factor: float = 1.0) -> Tensor:
    """`values` going forward; −factor times the gradient going back (Ganin and Lempitsky, ICML 2015)."""
    return values.detach() - factor * (values - values.detach())


def reversal_ramp(done: float) -> float:
    """2 / (1 + exp(−10 t)) − 1, the factor when a share t of the training is done (Ganin and Lempitsky)."""
    return 2 / (1 + math.exp(-10 * done)) - 1


def rate_factor(step: int, decay: float) -> float:
    """lr / lr₀ = (1 + γ step)^−0.75, with γ the `decay`. SHOT's γ is 10 / the number of steps."""
    return (1 + decay * step) ** -0.75


class Sgd:
    """SGD with Nesterov momentum 0.9. A backbone learns at a tenth of the new layers' rate."""

    def __init__(
        self, backbone: nn.Module, layers: nn.Module, learning_rate: float, weight_decay: float, decay: float
    ) -> None:
        """The rate falls by `rate_factor`, with this `decay`."""
        groups = [{"params": list(module.parameters())} for module in (backbone, layers)]
        self._optimiser = torch.optim.SGD(
            groups, momentum=0.9, nesterov=True, weight_decay=weight_decay, fused=True
        )
        self._weights = [weight for group in groups for weight in group["params"]]
        self._rates, self._decay, self._steps = (learning_rate / 10, learning_rate), decay, 0

    def step(self, loss: Tensor) -> None:
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor(self._steps, self._decay)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        self._steps += 1

    def state_dict(self) -> dict[str, Tensor]:
        momenta = {
            str(number): self._optimiser.state[weight]["momentum_buffer"]
            for number, weight in enumerate(self._weights)
            if weight in self._optimiser.state
        }
        return {"steps": torch.tensor(self._steps), **momenta}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._steps = int(state["steps"])
        for number, weight in enumerate(self._weights):
            if (momentum := state.get(str(number))) is not None:
                self._optimiser.state[weight]["momentum_buffer"] = torch.empty_like(weight).copy_(momentum)

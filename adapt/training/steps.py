"""The steps of a training loop. One that trains a backbone goes on from its last checkpoint."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from adapt.models.network import Network
from adapt.training.checkpoints import Arrays, next_checkpoint
from adapt.training.task import Answers
from adapt.utils.console import progress, say

SECONDS_BETWEEN_CHECKPOINTS = 120


class Stateful(Protocol):
    def state_dict(self) -> Mapping[str, Tensor]: ...

    def load_state_dict(self, state: Mapping[str, Tensor], /) -> Any:
        """`state` is on the CPU."""


Part = Stateful | Tensor


def training_steps(
    description: str, count: int, network: Network, *state_parts: Part, answers: Answers | None = None
) -> Iterator[int]:
    """The steps of range(count) that are still to do, under a progress bar.

    `state_parts` are the loop's state beside the network and the random numbers. All of it is restored
    from a checkpoint before the first step. `answers` are those that the loop trains on.
    """
    weight, checkpoint = next(network.backbone.parameters(), None), None
    if weight is not None:
        # On other hardware, an earlier round may have picked other images than the killed run's did.
        rows = answers.rows.tolist() if answers else []
        checkpoint = next_checkpoint(f"{description} {count} {weight.device.type} {rows}")
    if weight is None or checkpoint is None:
        yield from progress(range(count), description, count)
        return

    parts, done = [network, _RandomNumbers(weight.device), *state_parts], 0
    if (state := checkpoint.load()) is not None:
        done = int(state["done"])
        _restore(parts, state)
        say(f"{description}: {done} of {count} steps are restored from a checkpoint")
    saved = time.monotonic()
    for step in progress(range(done, count), description, count - done):
        yield step
        if step + 1 == count or time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
            checkpoint.save({"done": torch.tensor(step + 1).numpy(), **_state(parts)})
            saved = time.monotonic()


class _RandomNumbers:
    """The CPU's, which shuffle and augment, and the device's, which drop out."""

    def __init__(self, device: torch.device) -> None:
        self._generators = {"cpu": torch.default_generator}
        if device.type == "cuda":
            self._generators["cuda"] = torch.cuda.default_generators[device.index]

    def state_dict(self) -> dict[str, Tensor]:
        return {name: generator.get_state() for name, generator in self._generators.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, generator in self._generators.items():
            generator.set_state(state[name])


def _state(parts: Sequence[Part]) -> Arrays:
    return {
        f"{number}/{name}": values.detach().cpu().contiguous().numpy()
        for number, part in enumerate(parts)
        for name, values in ({"": part} if isinstance(part, Tensor) else part.state_dict()).items()
    }


def _restore(parts: Sequence[Part], state: Arrays) -> None:
    for number, part in enumerate(parts):
        prefix = f"{number}/"
        own = {key.removeprefix(prefix): torch.tensor(state[key]) for key in state if key.startswith(prefix)}
        if isinstance(part, Tensor):
            part.copy_(own[""])
        else:
            part.load_state_dict(own)

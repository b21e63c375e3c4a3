"""Where a stage keeps the state of its training loops, so that a run that was killed need not start again.

A stage is deterministic, so its next run has the same loops in the same order. Each loop has one file.
"""

import hashlib
import itertools
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from adapt.utils.console import warn
from serve.utils.files import write_whole

Arrays = Mapping[str, NDArray[np.generic]]


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    inputs: str
    """A hash of all that the loop depends on, the code included."""

    def save(self, state: Arrays) -> None:
        notes = {"inputs": self.inputs, "sha256": _digest(state)}
        write_whole(self.file, save(dict(state), notes))

    def load(self) -> Arrays | None:
        """None if there is none, or if it is stale or damaged."""
        if not self.file.exists():
            return None
        try:
            with safe_open(self.file, "numpy") as file:
                notes = file.metadata() or {}
                if notes.get("inputs") != self.inputs:
                    return None
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if _digest(state) == notes.get("sha256"):
                return state
        except SafetensorError:
            pass
        warn(f"{self.file} is damaged, so that part of the training starts again")
        return None


_next: ContextVar[Callable[[str], Checkpoint] | None] = ContextVar("next_checkpoint", default=None)


@contextmanager
def keeping_checkpoints(folder: Path, inputs: Callable[[], str]) -> Iterator[None]:
    """The block's loops keep checkpoints in `folder` until it succeeds. Only a loop calls `inputs`."""
    numbers, shared = itertools.count(), cache(inputs)

    def checkpoint(own: str) -> Checkpoint:
        key = hashlib.sha256(f"{shared()} {own}".encode()).hexdigest()
        return Checkpoint(folder / f"{next(numbers)}.safetensors", key)

    token = _next.set(checkpoint)
    try:
        yield
    finally:
        _next.reset(token)
    shutil.rmtree(folder, ignore_errors=True)


def next_checkpoint(inputs: str) -> Checkpoint | None:
    """That of a loop with these `inputs` of its own. None outside `keeping_checkpoints`."""
    checkpoint = _next.get()
    return checkpoint(inputs) if checkpoint else None


def _digest(state: Arrays) -> str:
    digest = hashlib.sha256()
    for name, values in sorted(state.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()

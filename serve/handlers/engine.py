"""Decoding and inference for a batch, spread over the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from serve.errors import InputError
from serve.handlers.refusals import attempt
from serve.inference.model import Model
from serve.inference.predictions import Prediction
from serve.inference.runtime import CPU, Device
from serve.utils.cores import usable_cores

Source = TypeVar("Source")

PIXELS_PER_RUN = 256 * 256
"""A run of more is no faster for each image."""
INPUTS_PER_CORE = 8
"""How many are in progress at one time. It bounds the memory that a long query takes."""


class Engine:
    """With an input for every core, each core decodes and runs its own inputs, and none waits for another.

    With fewer, or on a GPU, the cores decode side by side and then share one run.
    """

    def __init__(self, path: Path, device: Device, cores: int | None = None) -> None:
        self._cores = cores or usable_cores()
        self._threads = ThreadPoolExecutor(self._cores)
        self.model = Model(path, device, self._cores)
        # A session's thread count is fixed when it opens.
        divides = self.model.provider == CPU and self._cores > 1
        self._on_one_core = Model(path, "cpu", threads=1) if divides else None

    def predict_each(
        self, sources: Sequence[Source], read: Callable[[Source], NDArray[Any] | InputError]
    ) -> Iterator[Prediction | InputError]:
        """A prediction or an error for each source, in order. `read` is called on several threads."""
        step = INPUTS_PER_CORE * self._cores
        for start in range(0, len(sources), step):
            yield from self._predict(sources[start : start + step], lambda source: attempt(read, source))

    def _predict(
        self, sources: Sequence[Source], read: Callable[[Source], NDArray[Any] | InputError]
    ) -> Iterator[Prediction | InputError]:
        model, cores = self._on_one_core, self._cores
        if model is None or len(sources) < cores:
            yield from self.model.predict_each(self._threads.map(read, sources))
            return
        # Each core takes the next input as soon as it is free, so none idles while another finishes a share.
        size = (
            max(1, PIXELS_PER_RUN // model.metadata.input_size**2)
            if model.metadata.input == "images"
            else len(sources)
        )
        size = min(size, len(sources) // cores)
        parts = (sources[start : start + size] for start in range(0, len(sources), size))
        for outcomes in self._threads.map(lambda part: [*model.predict_each(map(read, part))], parts):
            yield from outcomes

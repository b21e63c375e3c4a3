"""An exported model, loaded. The server, `acclimate.load` and `acclimate predict` all answer through this."""

from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serve.errors import InputError
from serve.inference.inputs import InputSpec
from serve.inference.metadata import OPTIONAL_OUTPUTS, OUTPUTS, Metadata
from serve.inference.predictions import Prediction, Predictions, outcomes
from serve.inference.resizing import STRETCH
from serve.inference.runtime import CPU, Device, device_for_int8, open_session

CHUNK = 16
"""Inputs in one run of the graph. It bounds the memory that a backbone's activations take."""


class Model:
    def __init__(
        self, path: str | PathLike[str], device: Device = "auto", threads: int | None = None
    ) -> None:
        """`threads` work on one run of the graph; by default, one for each core."""
        path = Path(path).expanduser()
        if not path.is_file():
            raise InputError(f"there is no model file at {path}; `dvc repro` or `export` writes one")
        try:
            self._session = open_session(path, device, threads)
        except InputError:
            raise
        except Exception as error:  # onnxruntime's errors share no base class.
            raise InputError(
                f"{path} is not a whole ONNX model; copy it again, or run `dvc repro` ({error})"
            ) from None
        self.metadata = Metadata.from_properties(self._session.get_modelmeta().custom_metadata_map)
        if self.metadata.is_int8 and self._session.get_providers()[0] != CPU:
            self._session = open_session(path, device_for_int8(device), threads)
        self.provider: str = self._session.get_providers()[0]
        present = {output.name for output in self._session.get_outputs()}
        self._outputs = [name for name in OUTPUTS if name in present]
        if missing := set(OUTPUTS) - present - set(OPTIONAL_OUTPUTS):
            raise InputError(f"{path} lacks the outputs {', '.join(sorted(missing))}; export it again")
        about = self.metadata
        self._input = InputSpec(about.input, about.input_size, about.columns, about.resize or STRETCH)
        self.image_input, self.feature_input = self._input.image, self._input.features

    def __repr__(self) -> str:
        return f"Model({self.metadata.model_version!r}, {self.metadata.input}, {len(self.classes)} classes)"

    @property
    def classes(self) -> list[str]:
        """The known classes, in the order of a prediction's `probabilities`."""
        return list(self.metadata.classes)

    def run(self, batch: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The graph's outputs for N stacked inputs, each with N rows. `label` is −1 for unknown."""
        values = self._session.run(self._outputs, {self.metadata.input: batch})
        outputs = dict(zip(self._outputs, values, strict=True))
        outputs["label"] = outputs["label"].astype(np.int64, copy=False)
        outputs["threshold"] = np.full(len(batch), outputs["threshold"])
        return outputs

    def predict(self, inputs: Any) -> Predictions:
        """One prediction for each input, in order. A lone input gives a list of one.

        An image is a path, a PIL image, a file's bytes, or an array of H×W or H×W×C pixels. Features are
        rows of numbers, a 2-D array or a data frame, whose columns are matched by name. Raises
        `InputError` at the first input that cannot be used.
        """
        return Predictions.collect(self.predict_each(self._input.read(inputs)))

    def predict_each(self, inputs: Iterable[NDArray[Any] | InputError]) -> Iterator[Prediction | InputError]:
        """A prediction or an error for each converted input, read lazily. An error keeps its place."""
        remaining = iter(inputs)
        while chunk := list(islice(remaining, CHUNK)):
            usable = [item for item in chunk if not isinstance(item, InputError)]
            results = outcomes(self.run(np.stack(usable)), self.metadata.classes) if usable else iter(())
            for item in chunk:
                yield item if isinstance(item, InputError) else next(results)


def load(path: str | PathLike[str], device: Device = "auto", threads: int | None = None) -> Model:
    """Open an exported model.onnx, ready to `predict`. This needs no workspace and imports no PyTorch.

    `device` is "cpu", "cuda", or "auto" for CUDA where it is available. `threads` defaults to one for each
    usable core. Raises `InputError` if the file is missing, damaged or not a model of Acclimate's.
    """
    return Model(path, device, threads)

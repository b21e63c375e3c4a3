"""An exported model, loaded. The server and `acclimate predict` both answer through this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from serve.errors import InputError
from serve.inference.images import decode
from serve.inference.metadata import OUTPUTS, Metadata
from serve.inference.runtime import CPU, Device, device_for_int8, open_session

CHUNK = 16
"""Inputs in one run of the graph. It bounds the memory that a backbone's activations take."""


@dataclass(frozen=True)
class Prediction:
    label: str | None
    unknown: bool
    known_score: float
    threshold: float
    entropy: float
    consistency: float
    confidence: float
    query_score: float
    probabilities: NDArray[np.float32]
    embedding: NDArray[np.float32]


class Model:
    def __init__(self, path: Path, device: Device = "auto", threads: int | None = None) -> None:
        """`threads` work on one run of the graph; by default, one for each core."""
        if not path.is_file():
            raise InputError(f"there is no model file at {path}; `dvc repro` builds one")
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
        if missing := set(OUTPUTS) - {output.name for output in self._session.get_outputs()}:
            raise InputError(f"{path} lacks the outputs {', '.join(sorted(missing))}; export it again")

    def image_input(self, data: bytes) -> NDArray[np.uint8]:
        """One image file's bytes as one input."""
        size = self.metadata.input_size
        if self.metadata.input != "images":
            raise InputError(f"this model takes features, not images; give it {size} numbers")
        return decode(data, size)

    def feature_input(self, values: ArrayLike) -> NDArray[np.float32]:
        """One feature vector as one input."""
        size = self.metadata.input_size
        if self.metadata.input != "features":
            raise InputError("this model takes images, not features; give it an image file")
        try:
            with np.errstate(over="ignore"):
                features = np.asarray(values, dtype=np.float32)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"features must be a flat list of {size} numbers that fit float32") from None
        if features.ndim != 1:
            raise InputError(f"features must be a flat list of {size} numbers")
        if len(features) != size:
            raise InputError(f"got {len(features)} features, but this model takes {size}")
        if not (finite := np.isfinite(features)).all():
            raise InputError(
                f"feature {finite.argmin()} is NaN, infinite or too large for float32; give a finite number"
            )
        return features

    def run(self, batch: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The graph's outputs for N stacked inputs, each with N rows. `label` is −1 for unknown."""
        outputs = dict(zip(OUTPUTS, self._session.run(OUTPUTS, {self.metadata.input: batch}), strict=True))
        outputs["label"] = outputs["label"].astype(np.int64, copy=False)
        outputs["threshold"] = np.full(len(batch), outputs["threshold"])
        return outputs

    def predict(self, inputs: Sequence[NDArray[Any]]) -> list[Prediction]:
        """One prediction for each input. Raises if any scores are not finite; `predict_each` goes on."""
        predictions = []
        for outcome in self.predict_each(inputs):
            if isinstance(outcome, InputError):
                raise outcome
            predictions.append(outcome)
        return predictions

    def predict_each(self, inputs: Iterable[NDArray[Any] | InputError]) -> Iterator[Prediction | InputError]:
        """A prediction or an error for each input, read lazily. An error among `inputs` keeps its place."""
        remaining = iter(inputs)
        while chunk := list(islice(remaining, CHUNK)):
            usable = [item for item in chunk if not isinstance(item, InputError)]
            outputs = self.run(np.stack(usable)) if usable else {}
            rows = ({name: values[row] for name, values in outputs.items()} for row in range(len(usable)))
            for item in chunk:
                yield item if isinstance(item, InputError) else self._outcome(next(rows))

    def _outcome(self, row: dict[str, Any]) -> Prediction | InputError:
        if not all(np.isfinite(value).all() for value in row.values()):
            return InputError("the model's scores for this input are not finite; check its values' scale")
        unknown = bool(row["label"] < 0)
        return Prediction(
            label=None if unknown else self.metadata.classes[row["label"]],
            unknown=unknown,
            known_score=float(row["known_score"]),
            threshold=float(row["threshold"]),
            entropy=float(row["entropy"]),
            consistency=float(row["consistency"]),
            confidence=float(row["confidence"]),
            query_score=float(row["query_score"]),
            probabilities=row["probabilities"],
            embedding=row["embedding"],
        )

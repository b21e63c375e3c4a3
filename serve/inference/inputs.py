"""From what a Python user has to the arrays that a model takes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from serve.errors import InputError, UnreadableImage
from serve.inference import images, pixels
from serve.inference.resizing import STRETCH
from serve.utils.columns import column_order

NOT_FEATURES = ("id", "label")
"""The columns that a table of features may also have."""

_PATH, _BYTES = (str, PathLike), (bytes, bytearray, memoryview)


def from_tensor(values: Any) -> Any:
    """A PyTorch tensor as an array, whatever its device, precision and gradient. All else stays as it is."""
    if not hasattr(values, "requires_grad"):
        return values
    return (values.float() if values.is_floating_point() else values).numpy(force=True)


@dataclass(frozen=True)
class InputSpec:
    """What a model takes."""

    kind: Literal["images", "features"]
    size: int
    """The side of the square image, or the length of the feature vector."""
    columns: Sequence[str] = ()
    """The features' names, if they are known."""
    resize: str = STRETCH

    def read(self, inputs: Any) -> Iterator[NDArray[Any] | InputError]:
        """Each of `inputs`, or the lone input, converted lazily. One that fails gives its error."""
        convert = self.image if self.kind == "images" else self.features
        for one in self._split(from_tensor(inputs)):
            try:
                yield convert(from_tensor(one))
            except InputError as error:
                yield error

    def image(self, source: Any) -> NDArray[np.uint8]:
        """A path, a file's bytes, an open file, a PIL image or an array, as size × size × 3 pixels."""
        if self.kind != "images":
            raise InputError(f"this model takes features, not images; give it {self.size} numbers")
        if isinstance(source, _PATH):
            return self._image_file(source if isinstance(source, Path) else Path(source))
        if isinstance(source, Image.Image):
            return images.from_pillow(source, self.size, self.resize)
        if isinstance(data := source.read() if hasattr(source, "read") else source, _BYTES):
            return images.decode(bytes(data), self.size, self.resize)
        if hasattr(source, "__array__"):
            return images.from_pillow(pixels.image_of(np.asarray(source)), self.size, self.resize)
        raise InputError(
            f"this model takes images, not {type(source).__name__}; give paths, PIL images, bytes or arrays"
        )

    def features(self, values: Any) -> NDArray[np.float32]:
        """A row of numbers as one input. Those in a mapping or a pandas series are matched by name."""
        if self.kind != "features":
            raise InputError("this model takes images, not features; give it an image file")
        if isinstance(values, (*_PATH, *_BYTES, Image.Image)):
            raise InputError(
                f"this model takes features, not files or images; give it rows of {self.size} numbers"
            )
        if isinstance(values, Mapping) and not self.columns:
            raise InputError(f"this model's features have no names; give a list of {self.size} numbers")
        if hasattr(values, "items"):
            pairs = list(values.items())
            values = [pairs[index][1] for index in self._order([name for name, _ in pairs], "the input")]
        try:
            with np.errstate(over="ignore"):
                features = np.asarray(values, dtype=np.float32)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"features must be a flat list of {self.size} numbers that fit float32"
            ) from None
        if features.ndim != 1:
            raise InputError(f"features must be a flat list of {self.size} numbers")
        if len(features) != self.size:
            raise InputError(f"got {len(features)} features, but this model takes {self.size}")
        if not (finite := np.isfinite(features)).all():
            name = repr(self.columns[int(finite.argmin())]) if self.columns else finite.argmin()
            raise InputError(
                f"feature {name} is NaN, infinite or too large for float32; give a finite number"
            )
        return features

    def _image_file(self, path: Path) -> NDArray[np.uint8]:
        try:
            return images.decode(path.expanduser().read_bytes(), self.size, self.resize)
        except IsADirectoryError:
            raise UnreadableImage(f"{path} is a folder; give a list of the files in it") from None
        except OSError as error:
            raise UnreadableImage(f"cannot read {path}: {error.strerror}") from None
        except UnreadableImage as error:
            raise UnreadableImage(f"{path}: {error}") from None

    def _order(self, names: list[Any], what: str) -> list[int]:
        """Where each feature is among `names`. Where either side has no names, features go by position."""
        expected = {name.strip().casefold() for name in self.columns}
        others = set(NOT_FEATURES) - expected
        kept = [index for index, name in enumerate(names) if str(name).strip().casefold() not in others]
        given = [str(names[index]) for index in kept]
        numbered = [names[index] for index in kept] == list(range(len(kept)))
        if not self.columns or (numbered and set(given) != expected):
            return kept
        return [kept[index] for index in column_order(given, self.columns, what)]

    def _split(self, inputs: Any) -> Iterable[Any]:
        """Tell a lone input from a collection of them."""
        if hasattr(inputs, "columns"):  # A data frame, of pandas or polars.
            if self.kind == "images":
                raise InputError("this model takes images, not a data frame; give its column of paths")
            names = list(inputs.columns)
            order = self._order(names, "the data frame")
            return np.asarray(inputs)[:, order]
        lone = (*_PATH, *_BYTES, Image.Image, Mapping)
        if isinstance(inputs, lone) or hasattr(inputs, "read") or not isinstance(inputs, Iterable):
            return [inputs]
        if self.kind == "features":
            rows = inputs if hasattr(inputs, "__len__") else list(inputs)
            first = next(iter(rows), ())
            is_one_row = isinstance(first, Real) or (getattr(rows, "ndim", None) == 1 and np.ndim(first) == 0)
            return [rows] if is_one_row else rows
        shape = tuple(getattr(inputs, "shape", ()))
        if len(shape) == 2 or (len(shape) == 3 and shape[2] in pixels.CHANNELS):
            return [inputs]
        if len(shape) == 3 and shape[0] == 3:
            raise InputError(
                f"an array with the shape {shape} could be one colour image or three grey ones; "
                "give [array] for one, or list(array) for three"
            )
        return inputs

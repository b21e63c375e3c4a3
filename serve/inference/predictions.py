"""A model's outputs as Python objects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from serve.errors import InputError

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The answer for one input."""

    label: str | None
    """The class, or None if the input belongs to none of them."""
    unknown: bool
    """True exactly when `known_score` is below `threshold`."""
    known_score: float
    threshold: float
    entropy: float
    consistency: float
    confidence: float
    query_score: float
    """The higher it is, the more the model would gain from this input's label."""
    probabilities: NDArray[np.float32]
    """One for each known class, in the order of the model's `classes`."""
    embedding: NDArray[np.float32]
    certainty: float | None = None
    """The probability that the answer, a class or unknown, is right. None for a model that predates it."""
    review: bool = False
    """Whether a person should take this one, since it is not certain enough for `open_set.precision`."""
    familiarity: float | None = None
    """How close the input lies to the pool: a cosine. None for a model that predates it."""

    def __repr__(self) -> str:
        shown = f"label={self.label!r}, unknown={self.unknown}, known_score={self.known_score:.3g}"
        shown += "" if self.certainty is None else f", certainty={self.certainty:.3g}"
        return f"Prediction({shown}{', review=True' * self.review})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Prediction):
            return NotImplemented
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def __hash__(self) -> int:
        return hash((self.label, self.known_score))


_SCORES = [field.name for field in fields(Prediction) if field.type in (float, float | None)]


class Predictions(list[Prediction]):
    """A list with one `Prediction` for each input, in order."""

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, NDArray[Any]], classes: Sequence[str]) -> Self:
        """From the graph's outputs for N inputs. Raises if any score is not finite."""
        return cls.collect(outcomes(outputs, classes))

    @classmethod
    def collect(cls, results: Iterable[Prediction | InputError]) -> Self:
        """Raises the first error among `results`, with its position."""
        predictions = cls()
        for result in results:
            if isinstance(result, InputError):
                raise type(result)(f"input {len(predictions)}: {result}")
            predictions.append(result)
        return predictions

    @overload
    def __getitem__(self, index: SupportsIndex) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> "Predictions": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Prediction | Predictions":
        taken = super().__getitem__(index)
        return Predictions(taken) if isinstance(taken, list) else taken

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each prediction, with its label and scores. The two arrays are left out."""
        import pandas

        columns = ["label", "unknown", "review", *_SCORES]
        return pandas.DataFrame([[getattr(one, name) for name in columns] for one in self], columns=columns)


def outcomes(
    outputs: Mapping[str, NDArray[Any]], classes: Sequence[str]
) -> Iterator[Prediction | InputError]:
    """For each row of the graph's outputs, its prediction, or an error if a score is not finite."""
    labels = np.asarray(outputs["label"])
    scores = {name: np.broadcast_to(outputs[name], len(labels)) for name in _SCORES if name in outputs}
    arrays = {name: np.asarray(outputs[name]) for name in ("probabilities", "embedding")}
    finite = np.isfinite(np.column_stack([*scores.values(), *arrays.values()])).all(axis=1)
    for row, label in enumerate(labels.tolist()):
        if not finite[row]:
            yield InputError("the model's scores for this input are not finite; check its values' scale")
            continue
        yield Prediction(
            label=None if label < 0 else classes[label],
            unknown=label < 0,
            review="review" in outputs and bool(outputs["review"][row]),
            **{name: values[row].item() for name, values in scores.items()},
            **{name: values[row] for name, values in arrays.items()},
        )

"""What a model makes of each example of a domain. It keeps a few numbers a row, whatever the classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adapt.data.rows import Rows, sample
from adapt.utils.console import progress

if TYPE_CHECKING:
    import onnx

    Graph = Path | onnx.ModelProto

UNSCORED = -2
ROWS_PER_CALL = 512
CURVE_ROWS = 5000
OUTPUTS = ("label", "probabilities", "known_score", "threshold", "query_score", "certainty")


def curve_rows(count: int) -> Rows:
    """Which of a domain's rows every round's model is scored on. The exported one is scored on all."""
    return sample(np.arange(count), CURVE_ROWS)


class Scores(NamedTuple):
    label: NDArray[np.int64]
    nearest: NDArray[np.int64]
    """The likeliest known class, of a rejected example too."""
    probability: NDArray[np.float32]
    """Of that class."""
    known_score: NDArray[np.float32]
    threshold: NDArray[np.float32]
    query_score: NDArray[np.float32]
    truth: NDArray[np.int64]
    """A class, UNKNOWN or UNSCORED."""
    certainty: NDArray[np.float32] = np.empty(0, np.float32)
    """The probability that `label` is right."""

    @classmethod
    def of(cls, head: "Graph", features: NDArray[np.float32], truth: NDArray[np.int64]) -> Self:
        from serve.inference.runtime import open_session  # The report only loads scores.

        session = open_session(head if isinstance(head, Path) else head.SerializeToString(), "cpu")

        def columns(start: int) -> tuple[NDArray[Any], ...]:
            rows = np.array(features[start : start + ROWS_PER_CALL])
            label, probabilities, *scores = session.run(OUTPUTS, {"features": rows})
            return label, probabilities.argmax(axis=1), probabilities.max(axis=1), *scores

        starts = range(0, len(features), ROWS_PER_CALL)
        chunks = map(columns, progress(starts, "Scoring", len(starts)))
        *found, certainty = map(np.concatenate, zip(*chunks, strict=True))
        return cls._make([*found, truth, certainty])

    @property
    def scored(self) -> NDArray[np.bool_]:
        return self.truth != UNSCORED

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)

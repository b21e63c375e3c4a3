"""All that the report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from adapt.data.embedded import Embedded
from adapt.data.names import UNKNOWN_NAME
from adapt.evaluation.results import Results
from adapt.run_record import RunRecord

Rows = NDArray[np.int64]

UNKNOWN = -1


class Scores(NamedTuple):
    """The exported model's view of each row of a domain."""

    label: Rows
    nearest: Rows
    """The likeliest known class, of a rejected example too."""
    known_score: NDArray[np.float32]
    query_score: NDArray[np.float32]
    truth: Rows
    """Below UNKNOWN where the row is not scored."""

    @classmethod
    def of(cls, outputs: Mapping[str, NDArray[Any]]) -> Self:
        nearest = outputs["probabilities"].argmax(axis=1)
        return cls(
            outputs["label"], nearest, outputs["known_score"], outputs["query_score"], outputs["truth"]
        )

    @property
    def scored(self) -> NDArray[np.bool_]:
        return self.truth >= UNKNOWN


@dataclass(frozen=True)
class Findings:
    record: RunRecord
    results: Results
    source: Embedded | None
    target: Embedded
    scores: dict[str, Scores]
    """Of the target and of any test set."""
    curve: dict[str, list[float]]
    """The columns of rounds.csv that have no gaps."""

    @property
    def comparable_source(self) -> Embedded | None:
        """The source, if its features and the target's can be compared."""
        fits = self.source and self.source.features.shape[1] == self.target.features.shape[1]
        return self.source if fits else None

    def name(self, label: int) -> str:
        return UNKNOWN_NAME if label == UNKNOWN else self.record.classes[label]

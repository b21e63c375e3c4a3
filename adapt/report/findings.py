"""All that the report is made from."""

from dataclasses import dataclass

from adapt.data.embedded import Embedded
from adapt.data.rows import UNKNOWN
from adapt.evaluation.results import Results
from adapt.evaluation.scores import Scores
from adapt.utils.names import UNKNOWN_NAME
from adapt.workspace.run_record import RunRecord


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

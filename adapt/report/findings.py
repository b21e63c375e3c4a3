"""All that the report is made from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from adapt.data.embedded import Embedded
from adapt.data.rows import UNKNOWN
from adapt.data.tables import read_table
from adapt.evaluation.results import Results
from adapt.evaluation.scores import Scores
from adapt.utils.names import UNKNOWN_NAME
from adapt.workspace import layout
from adapt.workspace.root import Workspace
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
    memo: Path
    """The folder that keeps the map and the thumbnails, which do not depend on the answers."""

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        results = Results.model_validate_json((workspace / layout.METRICS).read_bytes())
        roles = ("target", "test") if results.test else ("target",)
        rows = read_table(workspace / layout.CURVE, ["labels"])
        whole = [column for column in rows[0].cells if all(row[column] for row in rows)]
        return cls(
            record=workspace.run_record(),
            results=results,
            source=workspace.embedded("source"),
            target=workspace.target(),
            scores={role: Scores.load(workspace / layout.SCORES / f"{role}.npz") for role in roles},
            curve={column: [float(row[column]) for row in rows] for column in whole},
            memo=workspace / layout.MEMO / "report",
        )

    @property
    def comparable_source(self) -> Embedded | None:
        """The source, if its features and the target's can be compared."""
        fits = self.source and self.source.features.shape[1] == self.target.features.shape[1]
        return self.source if fits else None

    def name(self, label: int) -> str:
        return UNKNOWN_NAME if label == UNKNOWN else self.record.classes[label]

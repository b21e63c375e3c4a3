"""Writes the two pages: the report, and the labeling page of the next batch."""

from pathlib import Path

from adapt.config.params import Params
from adapt.data.tables import read_table
from adapt.evaluation.results import Results
from adapt.evaluation.scores import Scores
from adapt.labeling.page import write_labeling_page
from adapt.report.findings import Findings
from adapt.report.page import write_report
from adapt.utils.console import say
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord


def run(params: Params) -> None:
    record, target = RunRecord.load(layout.RUN), Workspace().target()
    write_labeling_page(layout.LABELING_PAGE, record, target.domain, workspace=Path.cwd())
    results = Results.model_validate_json(layout.METRICS.read_bytes())
    roles = ("target", "test") if results.test else ("target",)
    scores = {role: Scores.load(layout.SCORES / f"{role}.npz") for role in roles}
    write_report(
        layout.REPORT, Findings(record, results, Workspace().embedded("source"), target, scores, _curve())
    )
    say(f"Wrote {layout.REPORT}." + (f" Label the batch in {layout.LABELING_PAGE}." if record.batch else ""))


def _curve() -> dict[str, list[float]]:
    rows = read_table(layout.CURVE, ["labels"])
    whole = [column for column in rows[0].cells if all(row[column] for row in rows)]
    return {column: [float(row[column]) for row in rows] for column in whole}

"""The report: one file, with its charts and pictures inside."""

from pathlib import Path

from matplotlib import style
from threadpoolctl import threadpool_limits

from adapt.data.rows import UNKNOWN
from adapt.report import charts, galleries
from adapt.report.confusion import Confusion
from adapt.report.findings import Findings
from adapt.utils.html import write_html
from adapt.workspace import layout


def write_report(path: Path, findings: Findings) -> None:
    results = findings.results
    comparisons = {role: part for role, part in (("test", results.test), ("target", results.target)) if part}
    # The curve is the test set's where there is one.
    headline = next(iter(comparisons.values()), None)
    # Threads would add up in varying order, and t-SNE magnifies the last digit.
    with threadpool_limits(1), style.context(["default", charts.STYLE]):
        groups = galleries.rejected(findings)
        drawn = {
            "curve": charts.learning_curve(findings.curve, headline) if headline else None,
            "known_scores": charts.known_scores(findings),
            "map": charts.domain_map(findings, groups),
        }
    classes = len(findings.record.classes)
    write_html(
        path,
        "report/templates/report.html",
        layout=layout,
        findings=findings,
        title=_title(findings),
        comparisons=comparisons,
        headline=headline,
        charts=drawn,
        mapped={"source": charts.MAPPED_SOURCE, "target": charts.MAPPED_TARGET},
        confusions={role: Confusion.of(findings.scores[role], classes) for role in comparisons},
        rejected=int((findings.scores["target"].label == UNKNOWN).sum()),
        groups=groups,
        uncertain=galleries.least_certain(findings),
        asked=galleries.asked(findings),
    )


def _title(findings: Findings) -> str:
    paths = [part.domain.path.resolve() for part in (findings.source, findings.target) if part]
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.parent.name}/{path.name}" for path in paths]
    return " → ".join(names)

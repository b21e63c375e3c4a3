"""The report: one file, with its charts and pictures inside."""

from threadpoolctl import threadpool_limits

from adapt.data.rows import UNKNOWN
from adapt.report import charts, galleries
from adapt.report.confusion import Confusion
from adapt.report.findings import Findings
from adapt.utils.html import write_html
from adapt.workspace import layout
from adapt.workspace.root import Workspace


def write_report(workspace: Workspace) -> None:
    findings = Findings.load(workspace)
    results = findings.results
    comparisons = {role: part for role, part in (("test", results.test), ("target", results.target)) if part}
    # The curve is the test set's where there is one.
    headline = next(iter(comparisons.values()), None)
    # Threads would add up in varying order, and the same run must give the same file.
    with threadpool_limits(1):
        groups = galleries.rejected(findings)
        domain_map = charts.domain_map(findings, groups)
    classes = len(findings.record.classes)
    write_html(
        workspace / layout.REPORT,
        "report/templates/report.html",
        layout=layout,
        findings=findings,
        title=_title(findings),
        comparisons=comparisons,
        headline=headline,
        domain_map=domain_map,
        histogram=charts.histogram(findings),
        precision_curve=charts.precision_against_coverage(findings, next(iter(comparisons), None)),
        ticks=charts.ticks,
        mapped={"source": charts.MAPPED_SOURCE, "target": charts.MAPPED_TARGET},
        confusions={role: Confusion.of(findings.scores[role], classes) for role in comparisons},
        rejected=int((findings.scores["target"].label == UNKNOWN).sum()),
        groups=groups,
        uncertain=galleries.least_certain(findings),
        asked=galleries.asked(findings),
    )


def _title(findings: Findings) -> str:
    sides = [
        [path.resolve() for path in part.domain.locations.values()]
        for part in (findings.source, findings.target)
        if part
    ]
    names = [path.name for paths in sides for path in paths]
    depth = 1 if len(set(names)) == len(names) else 2
    return " → ".join(" + ".join("/".join(path.parts[-depth:]) for path in paths) for paths in sides)

"""Scores the exported model, beside source-only, on examples that trained neither."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from adapt.config.params import Params
from adapt.data.embedded import Embedded
from adapt.data.tables import write_table
from adapt.evaluation.comparison import compare
from adapt.evaluation.metrics import called_unknown, score
from adapt.evaluation.results import Comparison, Results
from adapt.evaluation.scores import Scores, curve_rows
from adapt.utils.console import console, say
from adapt.utils.model_file import read_metadata
from adapt.workspace import layout
from adapt.workspace.features import features_under, with_truth
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.utils.files import write_whole

CURVE_COLUMNS = ("labels", "called_unknown", "accuracy", "hos", "estimate", "low", "high")


def run(params: Params) -> None:
    workspace = Workspace()
    record = workspace.run_record()
    target, test, source = workspace.target(), workspace.embedded("test"), workspace.manifest("source")
    answers = [*record.answers, *record.outdated]
    parts = {"target": with_truth(target, workspace.truth())} | ({"test": test} if test else {})
    # The exported file holds this very head, after the backbone whose features are stored.
    head, baseline = (workspace / folder / layout.HEAD_GRAPH for folder in (layout.FINAL, layout.SOURCE_ONLY))
    comparisons: dict[str, Comparison] = {}
    scores: dict[str, Scores] = {}
    for role, part in parts.items():
        has_baseline = baseline.exists() and part.domain.labels is not None
        comparisons[role], scores[role] = compare(
            head,
            baseline if has_baseline else None,
            Embedded(part.domain, features_under(head.parent, part, params)),
            record.classes,
            asked={answer.sha256 for answer in answers},
            source=source.digests if source else (),
            source_only_features=features_under(baseline.parent, part, params) if has_baseline else None,
        )
    scored = {role: comparison for role, comparison in comparisons.items() if comparison.examples}
    results = Results(
        model_version=read_metadata(workspace / layout.MODEL).model_version,
        labels=len(record.answers),
        threshold=round(float(scores["target"].threshold[0]), 4),
        called_unknown=called_unknown(scores["target"].label),
        target=scored.get("target"),
        test=scored.get("test"),
        estimate=record.assessment.estimate,
        audit=record.assessment.audit,
        operating_point=record.assessment.operating_point,
        leaked={role: comparison.leaked for role, comparison in comparisons.items() if comparison.leaked},
    )
    _write(workspace, results, scores)
    _summarise(results, record)


def _write(workspace: Workspace, results: Results, scores: dict[str, Scores]) -> None:
    curve = _curve(workspace / layout.HISTORY, scores, results)
    write_table(workspace / layout.CURVE, CURVE_COLUMNS, curve)
    write_whole(workspace / layout.METRICS, results.model_dump_json(indent=2, exclude_none=True) + "\n")
    (workspace / layout.SCORES).mkdir(parents=True, exist_ok=True)
    for role, part in scores.items():
        part.save(workspace / layout.SCORES / f"{role}.npz")


def _curve(file: Path, scores: dict[str, Scores], results: Results) -> Iterator[tuple[object, ...]]:
    """Every round's model on the same examples. The last row is the exported file's."""
    history, role = dict(np.load(file)), "test" if results.test else "target"
    estimates = [one or [""] * 3 for one in history["estimates"].tolist()]
    if results.estimate:
        estimates[-1] = [results.estimate[key] for key in ("accuracy", "low", "high")]
    rows = {name: curve_rows(len(final.label)) for name, final in scores.items()}
    for name, final in scores.items():
        history[name][-1] = final.label[rows[name]]
    truth, scored = scores[role].truth[rows[role]], scores[role].scored[rows[role]]
    rounds = zip(history["labels"], history["target"], history[role], estimates, strict=True)
    for labels, target, predicted, estimate in rounds:
        found = {name: round(value, 2) for name, value in score(predicted[scored], truth[scored]).items()}
        yield int(labels), called_unknown(target), found.get("accuracy", ""), found.get("hos", ""), *estimate


def _summarise(results: Results, record: RunRecord) -> None:
    if table := results.table(record.method):
        console.print(table)
    elif record.simulated and not results.leaked:
        say("Nothing is left to score: every example with a truth was asked about. Lower query.budget.")
    for sentence in results.sentences():
        say(sentence)
    if record.advice and not record.simulated:
        say(str(record.advice))
    if record.batch:
        say(f"Round {record.batch[0].round}: {len(record.batch)} to label. `acclimate status` says how.")

"""Scores the exported file, beside source-only, on examples that nobody labelled for it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from adapt.config.params import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.data.rows import UNKNOWN
from adapt.data.tables import write_table
from adapt.evaluation.estimate import audit_estimate
from adapt.evaluation.metrics import calibration_error, score
from adapt.evaluation.results import Comparison, Figures, Results
from adapt.evaluation.scores import UNSCORED, Scores, curve_rows
from adapt.export.assembly import head_of
from adapt.utils.console import console, say
from adapt.utils.names import SKIP_NAME, Lookup
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.inference.metadata import Metadata
from serve.utils.files import write_whole

Labels = NDArray[np.int64]

CURVE_COLUMNS = ("labels", "called_unknown", "accuracy", "hos")


def run(params: Params) -> None:
    record, model = RunRecord.load(layout.RUN), onnx.load(layout.MODEL)
    head, target, test = head_of(model), Workspace().target(), Workspace().embedded("test")
    parts = {role: part for role, part in (("target", target), ("test", test)) if part}
    scores = {
        role: Scores.of(head, _features(layout.FINAL, part, params), _truth(role, part, record))
        for role, part in parts.items()
    }
    comparisons = {role: _compare(scores[role], part, params) for role, part in parts.items()}
    results = Results(
        model_version=Metadata.from_properties(
            {item.key: item.value for item in model.metadata_props}
        ).model_version,
        labels=len(record.answers),
        threshold=round(float(scores["target"].threshold[0]), 4),
        called_unknown=_called_unknown(scores["target"].label),
        target=comparisons["target"],
        test=comparisons.get("test"),
        estimate=_estimate(record, target, scores["target"].label),
    )
    write_table(layout.CURVE, CURVE_COLUMNS, _curve(scores, "test" if results.test else "target"))
    write_whole(layout.METRICS, results.model_dump_json(indent=2, exclude_none=True) + "\n")
    layout.SCORES.mkdir(parents=True, exist_ok=True)
    for role in parts:
        scores[role].save(layout.SCORES / f"{role}.npz")
    _summarise(results, record)


def _features(folder: Path, examples: Embedded, params: Params) -> NDArray[np.float32]:
    """The cached features are the frozen backbone's own; a fine-tuned one in `folder` computes them anew."""
    tuned = folder / layout.BACKBONE_GRAPH
    return embed(examples.domain, tuned, params.device)[1] if tuned.exists() else examples.features


def _truth(role: str, examples: Embedded, record: RunRecord) -> Labels:
    """UNSCORED where there is no truth, and for every copy of an example that was asked about."""
    domain, known = examples.domain, Workspace().truth() if role == "target" else {}
    labels = domain.labels or [known.get(name, SKIP_NAME) for name in domain.ids]
    asked = {answer.sha256 for answer in record.answers}
    pairs = zip(labels, domain.digests, strict=True)
    names = [SKIP_NAME if digest in asked else label for label, digest in pairs]
    return _indices(names, record.classes)


def _indices(names: Sequence[str], classes: list[str]) -> Labels:
    spellings = Lookup(classes)
    found = {name: spellings.find(name) for name in set(names) - {SKIP_NAME}}
    indices = {name: UNKNOWN if index is None else index for name, index in found.items()}
    return np.array([indices.get(name, UNSCORED) for name in names], np.int64)


def _compare(adapted: Scores, examples: Embedded, params: Params) -> Comparison | None:
    if not (count := int(adapted.scored.sum())):
        return None
    graph, baseline = layout.SOURCE_ONLY / layout.HEAD_GRAPH, None
    if graph.exists():
        features = _features(layout.SOURCE_ONLY, examples, params)
        baseline = _calibrated(Scores.of(onnx.load(graph), features, adapted.truth))
    return Comparison(examples=count, adapted=_calibrated(adapted), source_only=baseline)


def _figures(predicted: Labels, truth: Labels) -> Figures:
    scored = truth != UNSCORED
    return {name: round(value, 2) for name, value in score(predicted[scored], truth[scored]).items()}


def _calibrated(scores: Scores) -> Figures:
    figures = _figures(scores.label, scores.truth)
    if (scores.truth > UNKNOWN).any():
        figures["ece"] = round(calibration_error(scores.nearest, scores.probability, scores.truth), 4)
    return figures


def _called_unknown(labels: Labels) -> float:
    return round(100 * float((labels < 0).mean()), 2)


def _estimate(record: RunRecord, target: Embedded, predicted: Labels) -> Figures | None:
    audit = [answer for answer in record.answers if answer.kind == "audit" and answer.label != SKIP_NAME]
    if not audit:
        return None
    rows = {digest: row for row, digest in enumerate(target.domain.digests)}
    said = _indices([answer.label for answer in audit], record.classes)
    right = int((predicted[[rows[answer.sha256] for answer in audit]] == said).sum())
    estimate = audit_estimate(right, len(audit))._asdict()
    return {name: round(value, 2) for name, value in estimate.items()} | {"audited": len(audit)}


def _curve(scores: dict[str, Scores], role: str) -> Iterator[tuple[object, ...]]:
    """Every round's model on the same examples. The last row is the exported file's."""
    history = dict(np.load(layout.HISTORY))
    rows = {name: curve_rows(len(final.label)) for name, final in scores.items()}
    for name, final in scores.items():
        history[name][-1] = final.label[rows[name]]
    for labels, target, predicted in zip(history["labels"], history["target"], history[role], strict=True):
        figures = _figures(predicted, scores[role].truth[rows[role]])
        yield int(labels), _called_unknown(target), figures.get("accuracy", ""), figures.get("hos", "")


def _summarise(results: Results, record: RunRecord) -> None:
    if table := results.table(record.method):
        console.print(table)
    elif record.simulated:
        say("Nothing is left to score: every example with a truth was asked about. Lower query.budget.")
    say(f"Model {results.model_version} calls {results.called_unknown:.1f}% of the target unknown.")
    if results.estimate:
        say(
            "Accuracy on the audit: {accuracy:.0f}% (90% interval: {low:.0f} to {high:.0f}).".format(
                **results.estimate
            )
        )
    if record.batch:
        say(f"Round {record.batch[0].round}: {len(record.batch)} to label. `acclimate status` says how.")

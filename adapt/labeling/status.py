"""Where a workspace stands, and what to do next."""

import filecmp
import os
from collections.abc import Iterator

from rich.console import RenderableType

from adapt.config.params import Params, load_params
from adapt.data.domains import Domain
from adapt.data.folders import scan
from adapt.data.labels import Label, read_labels
from adapt.evaluation.results import Results
from adapt.labeling.pool import Pool
from adapt.query.budget import spent
from adapt.utils.names import first_few, suggestion
from adapt.utils.storage import as_path, is_remote
from adapt.workspace import dvc_lock, layout
from adapt.workspace.batch_file import unimported
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.releases.record import Record

LAST_OUTPUTS = (layout.MODEL, layout.REPORT, layout.LABELING_PAGE, *layout.ARCHIVES)
SERVE = (
    f"`acclimate deploy` releases {layout.MODEL} for `acclimate serve`; `acclimate predict` runs it as is."
)


def describe() -> Iterator[RenderableType]:
    params = load_params(layout.PARAMS)
    waiting = unimported(layout.TO_LABEL, layout.LABELS)
    if not (layout.RUN.is_file() and layout.CLASSES.is_file()):
        yield "No model has been adapted here yet."
        yield _import_first(waiting) if waiting else "Next: run `dvc repro`."
        return
    record, pool = RunRecord.load(layout.RUN), Pool.load()
    results = Results.model_validate_json(layout.METRICS.read_bytes()) if layout.METRICS.is_file() else None
    if results and results.labels != len(record.answers):
        results = None  # They are an earlier run's.
    unreadable = _unreadable(pool.target)
    labels = _usable_labels(pool, unreadable)
    # A simulated run adds its oracle's answers to labels.csv's.
    answers = {answer.sha256: answer for answer in record.answers if record.simulated} | labels
    unfitted = _differences(record, answers, pool)
    answered = sum(request.sha256 in labels for request in record.batch)

    yield _progress(record, list(answers.values()))
    if unreadable:
        yield f"Left out of the target, since they cannot be read: {first_few(unreadable.ids)}."
    if results:
        yield from _figures(results, record, params)
    yield _live_release()
    if waiting:
        yield _import_first(waiting)
    elif typo := next((label for label in labels.values() if pool.spelling(label.label) is None), None):
        yield (
            f"Next: mend {layout.LABELS}, where the label {typo.label!r} of {typo.id!r} is not a class. "
            f"{suggestion(typo.label, pool.answers)} To add a class, list it under `data.new_classes`."
        )
    elif 0 < answered < len(record.batch):
        yield (
            f"Next: label the rest of the batch, of which {answered} of {len(record.batch)} are answered. "
            "Or run `dvc repro` now, to fit those and choose the rest anew."
        )
        yield from _ways_to_label(pool)
    elif unfitted:
        yield f"Next: run `dvc repro`. Changes in {layout.LABELS} that are not fitted yet: {unfitted}."
    elif changed := dvc_lock.changed_parameters():
        yield f"Next: run `dvc repro`, since {layout.PARAMS} has changed: {first_few(changed)}."
    elif changed := _changed_images(params, pool.target):
        yield f"Next: run `dvc repro`, since images were added, moved or removed: {first_few(changed)}."
    elif not (results and all(file.is_file() for file in LAST_OUTPUTS)) or dvc_lock.has_stale_stage():
        yield "Next: run `dvc repro`. The last run has not finished."
    elif record.batch:
        yield f"Next: label the batch of {len(record.batch)}, then run `dvc repro`."
        yield from _ways_to_label(pool)
    else:
        yield f"Next: {SERVE}"
        if record.simulated:
            yield "For your own images, make a workspace with `acclimate init`."
        elif record.spent >= record.budget.total > 0:
            yield f"To label more, raise `query.budget` in {layout.PARAMS} and run `dvc repro`."


def _live_release() -> str:
    if (live := Record.load(layout.RELEASE_RECORD).live) is None:
        return "No release is live; `acclimate deploy` makes one of the candidate."
    released = layout.RELEASES / live / layout.MODEL.name
    if released.is_file() and layout.MODEL.is_file() and filecmp.cmp(released, layout.MODEL, shallow=False):
        return f"Live release: {live}, which is the candidate."
    return f"Live release: {live}, which is not the candidate; `acclimate deploy` releases that."


def _unreadable(target: Domain) -> Domain:
    """What `embed` has skipped. Its warnings scroll by, and only in the run that meets the files."""
    readable = set((embedded.domain if (embedded := Workspace().embedded("target")) else target).digests)
    return target.take([row for row, digest in enumerate(target.digests) if digest not in readable])


def _usable_labels(pool: Pool, unreadable: Domain) -> dict[str, Label]:
    """labels.csv by picture, less the examples that no model is fitted on: unreadable or in the test set."""
    test = Workspace().manifest("test")
    unusable = {*unreadable.digests, *(test.digests if test else ())}
    labels: dict[str, Label] = {}
    for label in read_labels(layout.LABELS):
        if (example := pool.find(label.id, label.sha256)) and example.sha256 not in unusable:
            labels.setdefault(example.sha256, label)
    return labels


def _differences(record: RunRecord, answers: dict[str, Label], pool: Pool) -> int:
    """How many answers were added, corrected or removed since the model was fitted."""
    then = {answer.sha256: (answer.label, answer.round, answer.kind) for answer in record.answers}
    now = {digest: (pool.spelling(one.label), one.round, one.kind) for digest, one in answers.items()}
    return sum(then.get(digest) != now.get(digest) for digest in then.keys() | now.keys())


def _changed_images(params: Params, target: Domain) -> list[str]:
    """By name, and only where the target is a folder of the user's own."""
    if target.kind != "images" or as_path(params.data.target or "") != target.path:
        return []
    present, listed = scan(target.path).keys(), set(target.ids)
    added = {
        name for name in present - listed if is_remote(target.path) or os.access(target.path / name, os.R_OK)
    }
    changed = added | (listed - present)
    # `pull` leaves out a name that is not UTF-8, so that one would be new for ever.
    return sorted(filter(str.isprintable, changed))


def _progress(record: RunRecord, answers: list[Label]) -> str:
    budget, count = record.budget, spent(answer.kind for answer in answers)
    given = f", and {len(answers) - count} given unasked" if len(answers) > count else ""
    labels = f"{count} of {budget.total} labels spent{given}"
    if record.simulated:
        return f"A simulated run, answered from the truth: {labels}."
    if record.batch:
        number = record.batch[0].round
        return f"Round {number} of {max(number, budget.rounds)}: {labels}."
    if not budget.total:
        return f"This run asks for no labels. It has {len(answers)}."
    return f"The rounds are over: {labels}."


def _figures(results: Results, record: RunRecord, params: Params) -> Iterator[RenderableType]:
    table = results.table(record.method)
    if table:
        yield table
    yield f"Model {results.model_version} calls {results.called_unknown:.1f}% of the target unknown."
    if results.estimate:
        yield (
            "Accuracy on an audit of {audited:.0f}: {accuracy:.0f}% (90% interval: {low:.0f} to {high:.0f})."
        ).format(**results.estimate)
    elif not table and params.query.audit:
        yield "Its accuracy is not known until the audit's questions are answered and fitted."
    elif not table:
        yield (
            f"Its accuracy is not known. For an estimate, set `query.audit` in {layout.PARAMS} "
            "to how many labels of the budget may go to a random sample."
        )
    if layout.REPORT.is_file():
        yield f"The report is {layout.REPORT}."


def _import_first(waiting: list[Label]) -> str:
    return (
        f"Next: run `acclimate labels import {layout.TO_LABEL}`. "
        f"Answers there that are not in {layout.LABELS} yet: {len(waiting)}."
    )


def _ways_to_label(pool: Pool) -> Iterator[str]:
    if pool.target.kind == "images":
        if layout.LABELING_PAGE.is_file():
            yield f"  In a browser: use {layout.LABELING_PAGE}, and `acclimate labels import` what it saves."
        yield "  In Label Studio: `acclimate labels push`, and later `acclimate labels pull`."
    yield f"  In a spreadsheet: fill in {layout.TO_LABEL}, and `acclimate labels import {layout.TO_LABEL}`."

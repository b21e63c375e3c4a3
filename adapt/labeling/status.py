"""Where a workspace stands, and what to do next."""

import filecmp
from collections.abc import Iterator

from rich.console import RenderableType

from adapt.data.domains import Domain
from adapt.data.inputs import current_image_ids
from adapt.data.labels import Label
from adapt.evaluation.results import Results
from adapt.labeling.pool import Pool
from adapt.query.budget import spent
from adapt.utils.names import first_few, suggestion
from adapt.workspace import dvc_lock, layout
from adapt.workspace.answers import AnswerStore, vanished_message
from adapt.workspace.batch_file import waiting_answers
from adapt.workspace.choice import Choice
from adapt.workspace.freshness import has_changed_data
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.releases.record import Record

LAST_OUTPUTS = (layout.MODEL, layout.REPORT, layout.LABELING_PAGE, *layout.ARCHIVES)
SERVE = (
    f"`acclimate deploy` releases {layout.MODEL} for `acclimate serve`; `acclimate predict` runs it as is."
)


def describe(workspace: Workspace) -> Iterator[RenderableType]:
    params = workspace.params()
    has_run = all((workspace / file).is_file() for file in (layout.RUN, layout.CLASSES))
    pool = Pool.load(workspace) if has_run else None
    store = pool.store if pool else AnswerStore(workspace)
    waiting = waiting_answers(store)
    if vanished := store.vanished():
        yield vanished_message(vanished)
    if pool is None:
        yield "No model has been adapted here yet."
        yield _import_first(waiting) if waiting else "Next: run `dvc repro`."
        return
    record, unreadable = workspace.run_record(), _unreadable(pool)
    results, labels = _results(workspace, record), _usable_labels(pool, unreadable)
    # A simulated run adds its oracle's answers to those of labels.csv.
    answers = {answer.sha256: answer for answer in record.answers if record.simulated} | labels
    outdated = {answer.sha256: answer for answer in record.outdated}
    answered = sum(
        one.sha256 in labels and not (one.sha256 in outdated and labels[one.sha256].newer_classes)
        for one in record.batch
    )
    present = current_image_ids(params.data, workspace.data_root)
    other_ids = [] if present is None else sorted(present.symmetric_difference(pool.target.ids))
    is_unfinished = dvc_lock.has_stale_stage(workspace)
    has_moved = bool(other_ids) or has_changed_data(workspace, params)

    yield _progress(record, list(answers.values()))
    if choice := Choice.of(workspace):
        yield from map(str, choice.switches)
    if outdated:
        yield f"Answers of `unknown` that predate a class, and are asked again: {len(outdated)}."
    if unreadable:
        yield f"Left out of the target, since they cannot be read: {first_few(list(unreadable))}."
    if has_moved:
        yield "The data may have changed since the last `dvc repro`, which these figures are from."
    if results:
        yield from _figures(results, record, has_moved=has_moved or is_unfinished)
    if results and record.advice and record.budget.total:
        yield str(record.advice)
    if results and (workspace / layout.REPORT).is_file():
        yield f"The report is {layout.REPORT}."
    yield _live_release(workspace)
    if waiting:
        yield _import_first(waiting)
    elif typo := next((label for label in labels.values() if pool.spelling(label.label) is None), None):
        yield (
            f"Next: correct {layout.LABELS}, where the label {typo.label!r} of {typo.id!r} is not a class. "
            f"{suggestion(typo.label, pool.answers)} To add a class, run `acclimate classes add`."
        )
    elif 0 < answered < len(record.batch):
        yield (
            f"Next: label the rest of the batch, of which {answered} of {len(record.batch)} are answered. "
            "Or run `dvc repro` now, to fit those and choose the rest anew."
        )
        yield from _ways_to_label(pool)
    elif unfitted := _differences(record, answers, pool):
        yield f"Next: run `dvc repro`. Changes in {layout.LABELS} that are not fitted yet: {unfitted}."
    elif changed := dvc_lock.changed_parameters(workspace):
        yield f"Next: run `dvc repro`, since {layout.PARAMS} has changed: {first_few(changed)}."
    elif other_ids:
        yield f"Next: run `dvc repro`, since images were added, moved or removed: {first_few(other_ids)}."
    elif is_unfinished or not (results and all((workspace / file).is_file() for file in LAST_OUTPUTS)):
        yield "Next: run `dvc repro`. The last run has not finished."
    elif record.batch:
        is_enough = record.advice and not record.advice.go_on
        other = "`acclimate deploy`, or " if is_enough else ""
        yield f"Next: {other}label the batch of {len(record.batch)}, then run `dvc repro`."
        yield from _ways_to_label(pool)
    else:
        yield f"Next: {SERVE}"
        if record.simulated:
            yield "For your own images, make a workspace with `acclimate init`."
        elif record.spent >= record.budget.total > 0:
            workbench = "run `acclimate label`, or " if pool.target.kind == "images" else ""
            yield f"To label more, {workbench}raise `query.budget` in {layout.PARAMS} and run `dvc repro`."


def _results(workspace: Workspace, record: RunRecord) -> Results | None:
    """None if they are missing, or those of an earlier run."""
    results = Results.load(file) if (file := workspace / layout.METRICS).is_file() else None
    return results if results and results.labels == len(record.answers) else None


def _live_release(workspace: Workspace) -> str:
    if (live := Record.load(workspace / layout.RELEASE_RECORD).live) is None:
        return "No release is live; `acclimate deploy` makes one of the candidate."
    released, model = workspace / layout.RELEASES / live / layout.MODEL.name, workspace / layout.MODEL
    if released.is_file() and model.is_file() and filecmp.cmp(released, model, shallow=False):
        return f"Live release: {live}, which is the candidate."
    return f"Live release: {live}, which is not the candidate; `acclimate deploy` releases that."


def _unreadable(pool: Pool) -> dict[str, str]:
    """The digests of what `embed` has skipped, by id. Only the run that meets those files warns of them."""
    # `Workspace.embedded` would import numpy.
    target, embedded = pool.target, pool.workspace / layout.FEATURES / "target/domain.json"
    readable = set(
        (Domain.model_validate_json(embedded.read_bytes()) if embedded.exists() else target).digests
    )
    return {
        name: digest
        for name, digest in zip(target.ids, target.digests, strict=True)
        if digest not in readable
    }


def _usable_labels(pool: Pool, unreadable: dict[str, str]) -> dict[str, Label]:
    """labels.csv by picture, less the examples that no model is fitted on: unreadable or in the test set."""
    test = pool.workspace.manifest("test")
    unusable = {*unreadable.values(), *(test.digests if test else ())}
    return {digest: label for digest, label in pool.labels().items() if digest not in unusable}


def _differences(record: RunRecord, answers: dict[str, Label], pool: Pool) -> int:
    """How many answers were added, corrected or removed since the model was fitted."""
    then = {one.sha256: (one.label, one.round, one.kind) for one in (*record.answers, *record.outdated)}
    now = {digest: (pool.spelling(one.label), one.round, one.kind) for digest, one in answers.items()}
    renewed = {one.sha256 for one in record.outdated if not answers.get(one.sha256, one).newer_classes}
    return sum(
        then.get(digest) != now.get(digest) or digest in renewed for digest in then.keys() | now.keys()
    )


def _progress(record: RunRecord, answers: list[Label]) -> str:
    budget, count = record.budget, spent(answer.kind for answer in answers)
    given = f", and {len(answers) - count} given unasked" if len(answers) > count else ""
    labels = f"{count} of {budget.total} labels spent{given}"
    if count > budget.total:
        labels = f"{count} labels spent, on a budget of {budget.total}{given}"
    if record.simulated:
        return f"A simulated run, answered from the truth: {labels}."
    if record.batch:
        number = record.batch[0].round
        return f"Round {number} of {max(number, budget.rounds)}: {labels}."
    if not budget.total:
        return f"This run asks for no labels. It has {len(answers)}."
    return f"The rounds are over: {labels}."


def _figures(results: Results, record: RunRecord, *, has_moved: bool) -> Iterator[RenderableType]:
    """`has_moved`: the target may no longer be the one that these figures describe."""
    if table := results.table(record.method):
        yield table
    yield from (results.model_copy(update={"audit": None}) if has_moved else results).sentences()
    if table or (results.audit and not has_moved):
        return
    if results.audit or any(answer.kind == "audit" for answer in record.answers):
        yield "Its accuracy is not known until `dvc repro` has checked that the audit covers today's pool."
    elif record.budget.audit:
        yield "Its accuracy is not known until the audit's questions are answered and fitted."
    else:
        yield (
            f"Its accuracy is not known. For an estimate, set `query.audit` in {layout.PARAMS} "
            "to how many labels of the budget may go to a random sample."
        )


def _import_first(waiting: list[Label]) -> str:
    return (
        f"Next: run `acclimate labels import {layout.TO_LABEL}`. "
        f"Answers there that are not in {layout.LABELS} yet: {len(waiting)}."
    )


def _ways_to_label(pool: Pool) -> Iterator[str]:
    if pool.target.kind == "images":
        yield "  Yourself, while the model learns: `acclimate label`."
        if (pool.workspace / layout.LABELING_PAGE).is_file():
            yield f"  By someone else: send {layout.LABELING_PAGE}, and import what it saves."
        yield "  In Label Studio: `acclimate labels push`, and later `acclimate labels pull`."
    yield f"  In a spreadsheet: fill in {layout.TO_LABEL}, and `acclimate labels import {layout.TO_LABEL}`."

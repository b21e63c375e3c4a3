"""Runs the rounds against the truth or, without one, fits labels.csv and picks the next batch."""

import shutil

from adapt.active.adaptation import Adaptation, Fit
from adapt.active.examples import Examples
from adapt.active.history import History
from adapt.config.params import Params
from adapt.data.tables import write_table
from adapt.evaluation.results import Assessment
from adapt.query.budget import Budget
from adapt.training.memo import Memo
from adapt.training.task import Answers
from adapt.utils.console import say
from adapt.utils.once import fingerprint
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.batch_file import save_batch
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.utils.files import atomic_folder, write_whole


def run(params: Params) -> None:
    workspace = Workspace()
    examples = Examples.of(workspace)
    adaptation = Adaptation(params, examples, workspace, Memo(workspace / layout.MEMO / "methods"))
    history = None
    for fit in adaptation.fits(AnswerStore(workspace).read(examples.classes)):
        say(f"Fitted {params.method.name} on {len(Answers.of(fit.answers))} labels")
        history = history or History(adaptation, workspace, fit.answers + fit.held)
        if examples.test or any(answer.kind == "audit" for answer in fit.answers):
            for answers in adaptation.earlier_rounds(fit):
                history.add(answers)
        history.add(fit.answers, fit)
    assert history
    assessment = adaptation.write_graphs(fit, workspace / layout.FINAL)
    _write_source_only(adaptation, workspace)
    history.save(workspace, adaptation.audit(fit))
    _write_record(adaptation, fit, assessment, workspace)


def _write_source_only(adaptation: Adaptation, workspace: Workspace) -> None:
    """It does not depend on the answers, so later rounds copy it."""
    params, classes = adaptation.params, adaptation.examples.classes
    source_model = (workspace / layout.SOURCE_MODEL / layout.KEY_FILE).read_text()
    key = fingerprint(
        source_model, classes, adaptation.index.pool.digests, params.open_set.enabled, params.query.sample
    )
    if not (kept := workspace / layout.MEMO / "source_only" / key).is_dir():
        shutil.rmtree(kept.parent, ignore_errors=True)
        with atomic_folder(kept) as folder:
            adaptation.write_source_only(folder)
    shutil.copytree(kept, workspace / layout.SOURCE_ONLY, dirs_exist_ok=True)


def _write_record(adaptation: Adaptation, fit: Fit, assessment: Assessment, workspace: Workspace) -> None:
    budget, index = adaptation.budget, adaptation.index
    record = RunRecord(
        classes=index.classes,
        method=adaptation.params.method.name,
        simulated=bool(adaptation.examples.truth),
        budget=budget if adaptation.algorithm.method.takes_labels else Budget(0, budget.rounds),
        answers=list(map(index.label, fit.answers)),
        outdated=list(map(index.label, fit.outdated)),
        batch=adaptation.next_batch(fit),
        assessment=assessment,
        advice=adaptation.advise(fit),
    )
    write_whole(workspace / layout.RUN, record.model_dump_json())
    # Only an audit needs the last column to be replayed through labels.csv.
    columns = ("id", "round", "label", "kind")[: 4 if record.budget.audit else 3]
    rows = ([getattr(answer, column) for column in columns] for answer in record.answers)
    write_table(workspace / layout.QUERIES, columns, rows)
    save_batch(workspace, record.batch, record.classes)

"""reports/to_label.csv: the next batch as a table that a person may fill in."""

from collections.abc import Sequence

from adapt.data.finder import Finder
from adapt.data.labels import LABEL_COLUMNS, Label, classes_key, read_labels
from adapt.data.tables import write_table
from adapt.utils.console import warn
from adapt.utils.names import Lookup, first_few, listed
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore, vanished_message
from adapt.workspace.batch_log import Question, log_questions
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import Request
from serve.errors import InputError

COLUMNS = ("id", "label", "guess", "known_score", "query_score", "round", "kind", "sha256", "offered")


def shown_guess(request: Request) -> dict[str, str | float]:
    """The model's guess and scores. An audit judges the model, so its questions show none."""
    if request.kind == "audit":
        return {}
    scores = {"known_score": round(request.known_score, 4), "query_score": round(request.query_score, 4)}
    return {"guess": request.guess, **scores}


def save_batch(workspace: Workspace, batch: Sequence[Request], classes: Sequence[str]) -> None:
    """Log the questions and write the table, unless it holds answers that have not been imported."""
    _refuse_to_lose_answers(AnswerStore(workspace))
    log_questions(workspace, batch, classes)
    offered = {"offered": classes_key(classes)}
    rows = (item.model_dump(include=set(LABEL_COLUMNS)) | shown_guess(item) | offered for item in batch)
    write_table(
        workspace / layout.TO_LABEL, COLUMNS, ([row.get(name, "") for name in COLUMNS] for row in rows)
    )


def waiting_answers(store: AnswerStore) -> list[Label]:
    """The table's answers that labels.csv lacks. Where the two differ, the file saved last is right."""
    table, labels = store.workspace / layout.TO_LABEL, store.workspace / layout.LABELS
    if not (answers := read_labels(table) if table.is_file() else []):
        return []
    finder = Finder.among(stored := store.read())
    is_newer = labels.exists() and table.stat().st_mtime_ns > labels.stat().st_mtime_ns

    def is_stored(answer: Label) -> bool:
        if (row := finder.find(answer.id, answer.sha256)) is None:
            return False
        if stored[row].newer_classes and answer.offered not in ("", stored[row].offered):
            return False  # It was asked again.
        return not is_newer or answer.agrees_with(stored[row])

    return [answer for answer in answers if not is_stored(answer)]


def check_answers(workspace: Workspace) -> None:
    """The pipeline's first step. It must come while the last run's classes and answers are still on disk."""
    store = AnswerStore(workspace)
    _refuse_changed_questions(workspace, store.read())
    if vanished := store.vanished():
        warn(vanished_message(vanished))
    _refuse_to_lose_answers(store)


def _refuse_changed_questions(workspace: Workspace, labels: Sequence[Label]) -> None:
    """A typed row without a hash is ambiguous if the last batch showed another picture under its id."""
    names = [label.id for label in labels if not (label.sha256 or label.fitted_sha256)]
    if not (names and (workspace / layout.RUN).is_file()):
        return
    batch = workspace.run_record().batch
    ids = Lookup([request.id for request in batch])
    if questions := [Question.model_validate(batch[at]) for name in names for at in ids.find_all(name)]:
        finder = Finder(workspace.read_inputs().target)
        if faults := [
            question.both_readings(finder, row)
            for question in questions
            if (row := finder.find(question.id)) is not None and finder.domain.digests[row] != question.sha256
        ]:
            raise InputError(f"{workspace / layout.LABELS} has ambiguous answers:\n{listed(faults)}")


def _refuse_to_lose_answers(store: AnswerStore) -> None:
    if waiting := [answer.id for answer in waiting_answers(store)]:
        table = store.workspace / layout.TO_LABEL
        raise InputError(
            f"{table} has answers that are not in {layout.LABELS}: {first_few(waiting)}. "
            f"Run `acclimate labels import {table}` to keep them, or delete the file to drop them."
        )

"""From a file that a person or a tool saved to labels.csv."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import get_args

from adapt.data.domains import Domain
from adapt.data.labels import REQUIRED_COLUMNS, answered_rows
from adapt.data.tables import find_separator, read_table
from adapt.labeling import cvat, studio_exports
from adapt.labeling.entries import Entry, is_from_page
from adapt.labeling.pool import Pool
from adapt.labeling.resolving import Resolver
from adapt.utils.console import say, warn
from adapt.utils.names import first_few, listed
from adapt.workspace import batch_log, layout
from adapt.workspace.answers import OnConflict
from adapt.workspace.journal import Action
from adapt.workspace.root import Workspace
from serve.errors import InputError, LabelError

OUTCOMES = {"renewed": "answered again", "kept": "kept as they were", "same": "there already"}


def read_entries(path: Path, classes: Sequence[str]) -> list[Entry]:
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    match path.suffix.lower():
        case ".xml" | ".zip":
            return cvat.read(path)
        case ".json":
            return studio_exports.read_json(path, classes)
    if studio_exports.is_csv_export(path):
        return studio_exports.read_csv(path, classes)
    if find_separator(path, ("id", "label", "unknown", "known_score")):
        raise InputError(
            f"{path} is from `acclimate predict`, so its labels are the model's guesses. To import rows "
            "that you have checked, delete the other rows and the column `unknown`."
        )
    table = read_table(path, REQUIRED_COLUMNS)
    rows = [
        *answered_rows(path, (row for row in table if not is_from_page(row))),
        *filter(is_from_page, table),
    ]
    return [Entry.of(row.cells, f"{path}, row {row.number}") for row in rows]


def add_answers(entries: Sequence[Entry], origin: str, pool: Pool, on_conflict: OnConflict) -> None:
    """An entry whose name is ambiguous is an error, which is raised once the others are stored."""
    if not entries:
        warn(f"there are no answers yet in {origin}, so {layout.LABELS} stays as it is")
        return
    entries = _latest(entries)
    imported = pool.store.imported(declined=on_conflict != "overwrite")
    new = [entry for entry in entries if not _is_imported(entry, imported)]
    if not pool.is_current and not all(_is_settled(entry, pool) for entry in new):
        pool = Pool.scan(pool.store)
    _log_last_batch(pool.workspace)
    resolver = Resolver(pool)
    answers = resolver.resolve(new)
    stamps = {label.sha256: entry.stamp for entry, label in answers if entry.stamp}
    outcome = pool.store.add([label for _, label in answers], pool.finder, pool.classes, on_conflict, stamps)
    outcome["same"] += len(entries) - len(new)
    if counts := [
        f"{outcome[what]} {OUTCOMES.get(what, what)}" for what in get_args(Action) if outcome[what]
    ]:
        say(f"Answers from {origin}: {', '.join(counts)}. `acclimate status` says what is next.")
    _report_left_out(resolver, pool.target, has_answers=bool(counts))


def _latest(entries: Sequence[Entry]) -> list[Entry]:
    """Of what one labeling page saved about one picture, only the last answer counts."""
    stamped = sorted(((one.stamp, one) for one in entries if one.stamp), key=lambda pair: pair[0].time)
    last = {(entry.sha256, stamp.page): entry for stamp, entry in stamped}
    return [one for one in entries if not one.stamp or last[one.sha256, one.stamp.page] is one]


def _is_imported(entry: Entry, imported: Mapping[tuple[str, str], datetime]) -> bool:
    if entry.stamp is None or (time := imported.get((entry.sha256, entry.stamp.page))) is None:
        return False
    return time >= entry.stamp.time


def _is_settled(entry: Entry, pool: Pool) -> bool:
    """Whether the last run's view of the data is enough to place the entry. A bare name needs today's."""
    is_class = not entry.label or pool.spelling(entry.label) is not None
    return is_class and pool.find(entry.name, entry.sha256) == (entry.name, entry.sha256)


def _log_last_batch(workspace: Workspace) -> None:
    """`dvc checkout` brings a batch back without passing it through the log."""
    if (workspace / layout.RUN).is_file():
        record = workspace.run_record()
        logged = {(one.id, one.sha256, one.round) for one in batch_log.asked(workspace) if one.offered}
        batch = [one for one in record.batch if (one.id, one.sha256, one.round) not in logged]
        batch_log.log_questions(workspace, batch, record.classes)


def _report_left_out(resolver: Resolver, target: Domain, has_answers: bool) -> None:
    if absent := first_few(resolver.absent):
        if not (has_answers or resolver.ambiguous):
            raise LabelError(
                f"none of the answers is about an example in {target.name}: {absent}. "
                f"An id there looks like {target.ids[0]!r}, and a sha256 must be that of its content."
            )
        warn(f"left out answers about examples that are not in {target.name}, or have changed: {absent}")
    if resolver.ambiguous:
        raise LabelError(
            f"refused answers whose names are ambiguous:\n{listed(resolver.ambiguous)}\n"
            "Import them from an id,label table that gives each whole id."
        )

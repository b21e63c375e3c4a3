"""From a file that a person or a tool saved to labels.csv."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from adapt.data.labels import REQUIRED_COLUMNS, answered_rows
from adapt.data.tables import find_separator, read_table
from adapt.labeling import cvat, studio_exports
from adapt.labeling.entries import Entry, is_from_page, resolve
from adapt.labeling.pool import Pool
from adapt.utils.console import say, warn
from adapt.workspace import batch_log, layout
from adapt.workspace.answers import OnConflict
from serve.errors import InputError

OUTCOMES = {"kept": "kept as they were", "same": "there already"}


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
    if not entries:
        warn(f"there are no answers yet in {origin}, so {layout.LABELS} stays as it is")
        return
    workspace, entries = pool.workspace, _latest(entries)
    imported = pool.store.imported(declined=on_conflict != "overwrite")
    new = [
        entry
        for entry in entries
        if not (
            entry.stamp
            and (time := imported.get((entry.sha256, entry.stamp.page)))
            and time >= entry.stamp.time
        )
    ]
    if not pool.is_current and not all(_is_settled(entry, pool) for entry in new):
        pool = Pool.scan(pool.store)
    if (workspace / layout.RUN).is_file():
        # `dvc checkout` brings a batch back without passing it through the log.
        record = workspace.run_record()
        logged = {(one.id, one.sha256, one.round) for one in batch_log.asked(workspace) if one.offered}
        if batch := [one for one in record.batch if (one.id, one.sha256, one.round) not in logged]:
            batch_log.log_questions(workspace, batch, record.classes)
    labels, stamps = resolve(new, pool, batch_log.asked(workspace), has_others=len(new) < len(entries))
    outcome = pool.store.add(labels, pool.finder, pool.classes, on_conflict, stamps)
    outcome.same += len(entries) - len(new)
    counts = [f"{count} {OUTCOMES.get(what, what)}" for what, count in asdict(outcome).items() if count]
    say(f"Answers from {origin}: {', '.join(counts) or 'none'}. `acclimate status` says what is next.")


def _latest(entries: Sequence[Entry]) -> list[Entry]:
    """Of what one labeling page saved about one picture, only the last answer counts."""
    stamped = sorted(
        ((entry.stamp, entry) for entry in entries if entry.stamp), key=lambda pair: pair[0].time
    )
    last = {(entry.sha256, stamp.page): entry for stamp, entry in stamped}
    return [one for one in entries if not one.stamp or last[one.sha256, one.stamp.page] is one]


def _is_settled(entry: Entry, pool: Pool) -> bool:
    """Whether the last run's view of the data is enough to place the entry. A bare name needs today's."""
    is_class = not entry.label or pool.spelling(entry.label) is not None
    return is_class and pool.find(entry.name, entry.sha256) == (entry.name, entry.sha256)

"""From a file that a person or a tool saved to labels.csv."""

from collections.abc import Sequence
from pathlib import Path

from adapt.data.labels import answered_rows
from adapt.data.tables import find_separator
from adapt.labeling import cvat, studio_exports
from adapt.labeling.entries import Entry, resolve
from adapt.labeling.merge import OnConflict, merge
from adapt.labeling.pool import Pool
from adapt.utils.console import say, warn
from adapt.workspace import batch_log, layout
from adapt.workspace.run_record import RunRecord
from serve.errors import InputError


def read_entries(path: Path) -> list[Entry]:
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    match path.suffix.lower():
        case ".xml" | ".zip":
            return cvat.read(path)
        case ".json":
            return studio_exports.read_json(path)
    if studio_exports.is_csv_export(path):
        return studio_exports.read_csv(path)
    if find_separator(path, ("id", "label", "unknown", "known_score")):
        raise InputError(
            f"{path} is from `acclimate predict`, so its labels are the model's guesses. To import rows "
            "that you have checked, delete the other rows and the column `unknown`."
        )
    return [Entry.of(row.cells, f"{path}, row {row.number}") for row in answered_rows(path)]


def add_answers(entries: Sequence[Entry], origin: str, pool: Pool, on_conflict: OnConflict) -> None:
    if not entries:
        warn(f"there are no answers yet in {origin}, so {layout.LABELS} stays as it is")
        return
    # `dvc checkout` brings a batch back without passing it through the log.
    batch = RunRecord.load(layout.RUN).batch if layout.RUN.is_file() else []
    asked = [*batch_log.asked(), *map(batch_log.Question.model_validate, batch)]
    outcome = merge(resolve(entries, pool, asked), pool, on_conflict)
    counts = {
        "new": outcome.new,
        "corrected" if on_conflict == "overwrite" else "kept as they were": outcome.different,
        "there already": outcome.same,
    }
    summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    say(f"Answers from {origin}: {summary}. `acclimate status` says what is next.")

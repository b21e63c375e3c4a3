"""reports/to_label.csv: the next batch as a table that a person may fill in."""

from collections.abc import Sequence
from pathlib import Path

from adapt.data.labels import read_labels
from adapt.data.names import Lookup, some
from adapt.data.tables import write_table
from adapt.run_record import Request
from serve.errors import InputError

COLUMNS = ("id", "label", "guess", "known_score", "query_score", "round", "kind", "sha256")


def write_batch(path: Path, batch: Sequence[Request]) -> None:
    rows = (
        (
            item.id,
            "",
            item.guess,
            round(item.known_score, 4),
            round(item.query_score, 4),
            item.round,
            item.kind,
            item.sha256,
        )
        for item in batch
    )
    write_table(path, COLUMNS, rows)


def refuse_to_lose_answers(path: Path, labels: Path) -> None:
    """Stop if `path`, which is about to be rewritten, holds answers that are not in `labels` yet."""
    if not path.is_file():
        return
    kept = read_labels(labels)
    ids, digests = Lookup([label.id for label in kept]), {label.sha256 for label in kept} - {""}
    new = [
        label.id for label in read_labels(path) if ids.find(label.id) is None and label.sha256 not in digests
    ]
    if new:
        raise InputError(
            f"{path} has answers that are not in {labels}: {some(new)}. "
            f"Run `acclimate labels import {path}` to keep them, or delete the file to drop them."
        )

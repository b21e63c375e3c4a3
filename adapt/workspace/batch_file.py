"""reports/to_label.csv: the next batch as a table that a person may fill in."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from adapt.data.labels import LABEL_COLUMNS, Label, read_labels
from adapt.data.tables import write_table
from adapt.utils.names import Lookup, first_few
from adapt.workspace.batch_log import remember
from adapt.workspace.run_record import Request
from serve.errors import InputError

COLUMNS = ("id", "label", "guess", "known_score", "query_score", "round", "kind", "sha256")


def shown_guess(request: Request) -> dict[str, str | float]:
    """What a person sees of the model's view. An audit judges the model, so nothing may sway its answer."""
    if request.kind == "audit":
        return {}
    scores = {"known_score": round(request.known_score, 4), "query_score": round(request.query_score, 4)}
    return {"guess": request.guess, **scores}


def write_batch(path: Path, batch: Sequence[Request]) -> None:
    """Write the table, and note in the workspace's log that these were asked."""
    remember(batch)
    rows = (item.model_dump(include=set(LABEL_COLUMNS)) | shown_guess(item) for item in batch)
    write_table(path, COLUMNS, ([row.get(column, "") for column in COLUMNS] for row in rows))


def unimported(path: Path, labels: Path) -> list[Label]:
    """The answers in `path` that `labels` lacks. Where they differ, the file saved last is the correction."""
    if not path.is_file():
        return []
    kept = read_labels(labels)
    by_content: dict[str, list[str]] = defaultdict(list)
    by_id: dict[str, list[Label]] = defaultdict(list)
    for label in kept:
        by_content[label.sha256].append(label.label)
        by_id[label.id].append(label)
    ids = list(by_id)
    spellings, is_newer = Lookup(ids), path.stat().st_mtime_ns > labels.stat().st_mtime_ns

    def is_kept(answer: Label) -> bool:
        position = spellings.find(answer.id)
        named = [] if position is None else by_id[ids[position]]
        # An id whose content has changed names another picture.
        said = [label.label for label in named if not (label.sha256 and answer.sha256)]
        said += by_content[answer.sha256] if answer.sha256 else []
        return bool(said) and (not is_newer or Lookup(said[:1]).find(answer.label) is not None)

    return [answer for answer in read_labels(path) if not is_kept(answer)]


def refuse_to_lose_answers(path: Path, labels: Path) -> None:
    """Stop if `path`, which is about to be rewritten, holds answers that are not in `labels` yet."""
    if new := [answer.id for answer in unimported(path, labels)]:
        raise InputError(
            f"{path} has answers that are not in {labels}: {first_few(new)}. "
            f"Run `acclimate labels import {path}` to keep them, or delete the file to drop them."
        )

"""The labeling page: one file that shows the batch and saves the answers as a table."""

import hashlib
import os

from adapt.data.domains import Domain
from adapt.data.labels import classes_key
from adapt.data.thumbnails import picture
from adapt.utils.console import warn
from adapt.utils.html import write_html
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, first_few
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import Request, RunRecord

SIDE = 800
MAX_QUESTIONS = 500
DIGITS = "1234567890"


def write_labeling_page(workspace: Workspace, record: RunRecord, target: Domain) -> None:
    path = workspace / layout.LABELING_PAGE
    batch = record.batch[:MAX_QUESTIONS]
    pictures = [picture(target, request.id, request.sha256, SIDE) for request in batch]
    missing = [request.id for request, shown in zip(batch, pictures, strict=True) if shown is None]
    if missing and target.kind == "images":
        warn(f"{path} cannot show files that are gone or changed: {first_few(missing)}")
    digests = dict(zip(target.ids, target.digests, strict=True))
    searchable = len(record.classes) > len(DIGITS)
    write_html(
        path,
        "labeling/templates/page.html",
        layout=layout,
        record=record,
        pictures=pictures,
        has_pictures=target.kind == "images",
        searchable=searchable,
        data={
            # The browser keeps the answers under this name, so that no other workspace sees them.
            "workspace": hashlib.sha256(os.fsencode(workspace.root.resolve())).hexdigest()[:16],
            "classesKey": classes_key(record.classes),
            "classes": _choices(record.classes, class_keys(record.classes)),
            # Where letters go to the search, a word that starts with u or s must not answer.
            "others": _choices([UNKNOWN_NAME, SKIP_NAME], "?." if searchable else "us"),
            "questions": [_question(request) for request in batch],
            "imported": {
                digests.get(answer.id, answer.sha256)[:16]: answer.label
                for answer in (*record.answers, *record.outdated)
            },
        },
    )


def class_keys(classes: list[str]) -> str:
    """A class that is named by a digit keeps it, since pressing 1 for the class 0 would breed mistakes."""
    if len(classes) > len(DIGITS):
        return ""
    free = (digit for digit in DIGITS if digit not in classes)
    return "".join(name if name in set(DIGITS) else next(free) for name in classes)


def _choices(names: list[str], keys: str) -> list[dict[str, str]]:
    return [{"name": name, "key": keys[at : at + 1]} for at, name in enumerate(names)]


def _question(request: Request) -> dict[str, object]:
    """An audit judges the model, so its guess must not sway the answer."""
    guess = set() if request.kind == "audit" else {"guess", "certainty"}
    return request.model_dump(include={"id", "round", "kind", "sha256", *guess}, exclude_none=True)

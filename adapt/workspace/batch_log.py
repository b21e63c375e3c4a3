"""Every question that was put to a person, so that a late answer finds its picture, round and classes."""

import json
from collections.abc import Iterable, Sequence

from filelock import FileLock
from pydantic import BaseModel

from adapt.data.labels import Kind
from adapt.workspace.answers import LOCK
from adapt.workspace.label_notes import Notes
from adapt.workspace.layout import STATE
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import write_whole
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
LOG = STATE / "batches.json"


class Question(BaseModel, frozen=True, from_attributes=True):
    id: str
    sha256: str
    round: int
    kind: Kind
    offered: str = ""
    """The `classes_key` of the classes that were offered."""


class _Log(BaseModel):
    format_version: int = FORMAT_VERSION
    questions: list[Question]


def asked(workspace: Workspace) -> list[Question]:
    """Oldest first."""
    if not (path := workspace / LOG).is_file():
        return []
    try:
        contents = dict(json.loads(path.read_bytes()))
        refuse_newer(path, contents.get("format_version"), FORMAT_VERSION)
        return _Log.model_validate(contents).questions
    except (ValueError, TypeError):
        raise InputError(
            f"{path} is damaged. Restore it, or delete it; a late answer with no round is then `given`."
        ) from None


def log_questions(workspace: Workspace, batch: Iterable[object], classes: Sequence[str]) -> None:
    """`batch` holds anything with an id, a sha256, a round and a kind."""
    with FileLock(workspace / LOCK):
        notes, earlier = Notes(workspace), asked(workspace)
        offered = {"offered": notes.key(classes)}
        new = dict.fromkeys(Question.model_validate(one).model_copy(update=offered) for one in batch)
        questions = [*(question for question in earlier if question not in new), *new]
        notes.save()
        if questions != earlier:
            write_whole(workspace / LOG, _Log(questions=questions).model_dump_json())

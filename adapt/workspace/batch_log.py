"""Every question that was put to a person, so that a late answer finds its picture, round and classes."""

from collections.abc import Iterable, Sequence

from filelock import FileLock
from pydantic import BaseModel

from adapt.data.finder import Finder
from adapt.data.labels import Kind
from adapt.utils.json_file import read_json
from adapt.workspace.answers import LOCK
from adapt.workspace.label_notes import Notes
from adapt.workspace.layout import STATE
from adapt.workspace.root import Workspace
from serve.utils.files import write_whole

LOG = STATE / "batches.json"


class Question(BaseModel, frozen=True, from_attributes=True):
    id: str
    sha256: str
    round: int
    kind: Kind
    offered: str = ""
    """The `classes_key` of the classes that were offered."""

    def both_readings(self, finder: Finder, row: int) -> str:
        """For an answer with no hash, whose id now names `row` and not the picture that this showed."""
        target, moved = finder.domain, finder.find(self.id, self.sha256)
        whereabouts = "gone" if moved is None else f"now {target.ids[moved]!r}"
        return (
            f"{self.id!r} has changed since round {self.round} asked about it. "
            f"It could mean the picture that was shown then, which is {whereabouts} (sha256 {self.sha256}), "
            f"or {target.ids[row]!r} as it is now (sha256 {target.digests[row]}). "
            "Give the right hash in a column named sha256."
        )


class _Log(BaseModel):
    format_version: int = 1
    questions: list[Question] = []


def asked(workspace: Workspace) -> list[Question]:
    """Oldest first."""
    return read_json(workspace / LOG, _Log, "a late answer with no round is then `given`").questions


def log_questions(workspace: Workspace, batch: Iterable[object], classes: Sequence[str]) -> None:
    """`batch` holds anything with an id, a sha256, a round and a kind."""
    with FileLock(workspace / LOCK):
        notes, earlier = Notes(workspace, classes), asked(workspace)
        offered = {"offered": notes.key}
        new = dict.fromkeys(Question.model_validate(one).model_copy(update=offered) for one in batch)
        questions = [*(question for question in earlier if question not in new), *new]
        notes.save()
        if questions != earlier:
            write_whole(workspace / LOG, _Log(questions=questions).model_dump_json())

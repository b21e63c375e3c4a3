"""Every question that was put to a person, so that a late answer still finds its round, kind and picture."""

from collections.abc import Iterable

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from adapt.data.labels import Kind
from adapt.workspace.layout import STATE
from adapt.workspace.run_record import Request
from serve.errors import InputError
from serve.utils.files import write_whole

FORMAT_VERSION = 1
LOG = STATE / "batches.json"


class Question(BaseModel, frozen=True, from_attributes=True):
    id: str
    sha256: str
    round: int
    kind: Kind


class _Version(BaseModel):
    format_version: int = FORMAT_VERSION


class _Log(_Version):
    questions: list[Question]


def asked() -> list[Question]:
    """Oldest first."""
    if not LOG.is_file():
        return []
    text = LOG.read_bytes()
    try:
        if (version := _Version.model_validate_json(text).format_version) > FORMAT_VERSION:
            raise InputError(f"{LOG} has format version {version}; upgrade Acclimate to open it")
        return _Log.model_validate_json(text).questions
    except ValidationError:
        raise InputError(
            f"{LOG} is damaged; restore it, or delete it. Without it, a late answer with no round is `given`."
        ) from None


def remember(batch: Iterable[Request]) -> None:
    if not (new := dict.fromkeys(map(Question.model_validate, batch))):
        return
    with FileLock(LOG.with_suffix(".lock")):
        log = _Log(questions=[*(question for question in asked() if question not in new), *new])
        write_whole(LOG, log.model_dump_json())

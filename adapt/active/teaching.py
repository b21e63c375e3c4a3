"""A learner's questions and answers: in memory, or shared with a workspace's commands."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from adapt.active.examples import PoolIndex
from adapt.data.labels import Label, classes_key
from adapt.utils.names import UNKNOWN_NAME, Lookup, suggestion
from adapt.workspace import batch_log, layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.label_notes import NOTES
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import Request
from serve.errors import InputError, LabelError
from serve.utils.files import file_digest


class Teaching:
    def __init__(self, index: PoolIndex) -> None:
        self._index, self._spellings = index, Lookup(list(index.indices))
        self._questions: dict[str, Request] = {}
        self._labels: dict[str, Label] = {}
        self._workspace: Workspace | None = None
        self._store: AnswerStore | None = None

    def share(self, workspace: Workspace) -> None:
        """Move the answers so far into `workspace`, and keep all later ones there."""
        labels, store = list(self._index.match(self.labels()).values()), AnswerStore(workspace)
        if self._workspace and (self._workspace / NOTES).exists():
            shutil.copyfile(self._workspace / NOTES, workspace / NOTES)
        if labels:
            store.add(labels, self._index.finder, self._index.classes)
        self._workspace, self._store = workspace, store
        self.note(list(self._questions.values()))

    def is_shared_with(self, workspace: Workspace) -> bool:
        return self._workspace is not None and self._workspace.root.resolve() == workspace.root.resolve()

    def labels(self) -> list[Label]:
        self._check_workspace()
        return self._store.read(self._index.classes) if self._store else list(self._labels.values())

    def note(self, requests: Sequence[Request]) -> None:
        """An answer takes its round and its kind from its question."""
        self._questions |= {request.sha256: request for request in requests}
        if self._workspace and requests:
            batch_log.log_questions(self._workspace, requests, self._index.classes)

    def add(self, answers: Any) -> None:
        self._check_workspace()
        asked = batch_log.asked(self._workspace) if self._workspace else self._questions.values()
        questions, offered = {one.sha256: one for one in asked}, classes_key(self._index.classes)
        labels: dict[str, Label] = {}
        for name, answer in _pairs(answers):
            name, digest = self._example(name)
            label = self._spelling(name, answer)
            number, kind = (one.round, one.kind) if (one := questions.get(digest)) else (0, "given")
            first = labels.setdefault(digest, Label(name, label, number, kind, digest, offered))
            if first.label != label:
                raise LabelError(
                    f"{first.id!r} is labelled {first.label!r} and {name!r} is labelled {label!r}, "
                    "but they are the same example or exact copies; keep one answer"
                )
        if self._store:
            self._store.add(list(labels.values()), self._index.finder, self._index.classes, "overwrite")
        else:
            self._labels |= labels

    def _check_workspace(self) -> None:
        """Without it, the store would report no answers, and start a new labels.csv."""
        if self._workspace and not (self._workspace / layout.PARAMS).exists():
            raise InputError(
                f"the workspace {self._workspace.root}, which holds this learner's answers, has been moved "
                "or deleted; open it again where it is now"
            )

    def _example(self, name: str) -> tuple[str, str]:
        finder = self._index.finder
        if not finder.candidates(name):
            raise LabelError(f"{name[:200]!r} is not in the target{finder.example_id}")
        row, target = finder.resolve(name), finder.domain
        if target.digests[row] not in self._index.rows:
            raise LabelError(f"{name!r} is also in the test set, so no model is fitted on it")
        with suppress(OSError):  # A file that is gone cannot have been mistaken for another.
            if target.kind == "images" and file_digest(target.file(row)) != target.digests[row]:
                raise LabelError(
                    f"{name!r} is another picture now than when this learner read it; make or open it again"
                )
        return target.ids[row], target.digests[row]

    def _spelling(self, name: str, text: str) -> str:
        if (spelled := self._spellings.spelling(text)) is None:
            raise LabelError(
                f"the label {text!r} of {name!r} is not a class. {suggestion(text, self._index.indices)} "
                "To add a class, list it in the parameter `new_classes`."
            )
        return spelled


def _pairs(answers: Any) -> list[tuple[str, str]]:
    pairs = list(answers.items() if hasattr(answers, "items") else answers)
    if hasattr(answers, "columns") or not all(
        isinstance(one, tuple | list) and len(one) == 2 for one in pairs
    ):
        raise LabelError("give the answers as a dict from id to class, or as pairs of the two")
    return [(_text(name), UNKNOWN_NAME if answer is None else _text(answer)) for name, answer in pairs]


def _text(value: Any) -> str:
    """A tensor with one number prints as `tensor(5)`."""
    return str(value.item() if getattr(value, "ndim", None) == 0 else value)

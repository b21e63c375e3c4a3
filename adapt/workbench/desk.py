"""The classes and the answers as they are on disk now. Nothing here waits for a model."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from adapt.config.params import Data
from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.folders import stamp
from adapt.data.inputs import read_classes
from adapt.data.labels import Kind, Label, possible_answers
from adapt.query.budget import Budget, spent
from adapt.utils.json_file import read_json
from adapt.utils.names import Lookup
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.root import Workspace
from serve.utils.files import write_whole

MARKS = layout.STATE / "set-aside.json"

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Revision(BaseModel, frozen=True, extra="forbid"):
    """What a person did to one picture."""

    sha256: Digest
    label: str
    """Empty takes the answer back."""
    was: str = ""
    """The label that the page showed."""
    kind: Kind | Literal["wrong"]
    """`wrong` is no answer. It says that the picture is not of this class."""
    offered: str = Field("", pattern="^(c[0-9a-f]{10})?$")
    round: int | None = Field(None, ge=0, lt=10**9)
    """Only an undoing gives it."""


class Outcome(BaseModel, frozen=True):
    result: Literal["taken", "same", "conflict", "no such class", "no such picture"]
    label: str = ""
    """What the picture had before, and still has if the revision was not taken."""
    before: dict[str, Any] = {}
    """The rest of that answer, for the revision that would bring it back."""


class _Marks(BaseModel):
    format_version: int = 1
    wrong: dict[str, list[str]] = {}


class Desk:
    """Its attributes are replaced whole, so other threads may read them without a lock."""

    def __init__(self, workspace: Workspace, target: Domain, budget: Budget) -> None:
        self._workspace, self._store, self._lock = workspace, AnswerStore(workspace), threading.RLock()
        self.classes: list[str] = []
        self.answers: dict[str, Label] = {}
        """By hash, in the order of labels.csv."""
        self.wrong = read_json(workspace / MARKS, _Marks, "no answer is lost").wrong
        """By hash, the classes that a person has said a picture is not."""
        self.vanished = 0
        """Answers that an editor or git has taken out of labels.csv."""
        self.use(target, budget)

    def use(self, target: Domain, budget: Budget) -> None:
        with self._lock:
            self.finder, self._budget, self._seen = Finder(target), budget, ("", "")
            self._params: Data | None = None
            self.refresh()

    def refresh(self, is_own_change: bool = False) -> None:
        """Take in what commands and editors have changed."""
        with self._lock:
            now = stamp(self._workspace / layout.PARAMS), stamp(self._workspace / layout.LABELS)
            if now == self._seen:
                return
            if now[0] != self._seen[0] and (data := self._workspace.params().data) != self._params:
                self.classes, self._params = read_classes(data, self._workspace.data_root), data
            target, spellings, answers = self.finder.domain, Lookup(possible_answers(self.classes)), {}
            for label in self._store.read(self.classes):
                if (row := self.finder.row_of(label)) is not None:
                    name = spellings.spelling(label.label) or label.label
                    answers[target.digests[row]] = replace(
                        label, id=target.ids[row], label=name, sha256=target.digests[row]
                    )
            if self.vanished or not is_own_change:
                self.vanished = len(self._store.vanished())
            self.answers, self._seen = answers, now

    def take(self, revisions: Sequence[Revision]) -> list[Outcome]:
        """In order. When this returns, those that were taken are on disk."""
        with self._lock:
            outcomes: list[Outcome] = []
            run: dict[str, Revision] = {}
            for revision in revisions:
                if revision.sha256 in run:  # An answer, and its undoing.
                    outcomes += self._take(list(run.values()))
                    run.clear()
                run[revision.sha256] = revision
            return outcomes + self._take(list(run.values()))

    def settle_vanished(self, restore: bool) -> None:
        with self._lock:
            self._store.restore() if restore else self._store.forget()
            self._seen = "", ""
            self.refresh()

    def _take(self, revisions: list[Revision]) -> list[Outcome]:
        self.refresh()
        today, names = self._workspace.renaming(), {"", *possible_answers(self.classes)}
        kinds, rounds = (
            [getattr(one, field) for one in self.answers.values()] for field in ("kind", "round")
        )
        number = max([self._budget.round_after(spent(kinds)), *rounds])
        outcomes, pairs, wrong = {}, [], dict(self.wrong)
        for one in revisions:
            row = self.finder.find("", one.sha256)
            if row is None or today(one.label) not in names:
                outcomes[one.sha256] = Outcome(result="no such picture" if row is None else "no such class")
            elif one.kind == "wrong":
                wrong[one.sha256] = sorted({*wrong.get(one.sha256, ()), one.label} - {one.was, ""})
                outcomes[one.sha256] = Outcome(result="taken")
            else:
                name, asked_in = self.finder.domain.ids[row], number if one.round is None else one.round
                pairs.append((Label(name, one.label, asked_in, one.kind, one.sha256, one.offered), one.was))
        revised = self._store.revise(pairs, self.finder, self.classes)
        for (new, _), (result, old) in zip(pairs, revised, strict=True):
            before = {"offered": old.offered, "kind": old.kind, "round": old.round} if old.label else {}
            outcomes[new.sha256] = Outcome(result=result, label=old.label, before=before)
        if wrong != self.wrong:
            self.wrong = {sha256: classes for sha256, classes in wrong.items() if classes}
            write_whole(self._workspace / MARKS, _Marks(wrong=self.wrong).model_dump_json())
        self.refresh(is_own_change=True)
        return [outcomes[one.sha256] for one in revisions]

"""The classes and the answers as they are on disk now. Nothing here waits for a model."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.folders import stamp
from adapt.data.inputs import read_classes
from adapt.data.labels import Label, possible_answers
from adapt.query.budget import Budget, spent
from adapt.utils.json_file import read_json
from adapt.utils.names import Lookup
from adapt.workbench import FOLDER
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.root import Workspace
from serve.utils.files import write_whole

MARKS = FOLDER / "wrong.json"
SMALLEST_ROUND = 16

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Revision(BaseModel, frozen=True, extra="forbid"):
    """What a person did to one picture."""

    sha256: Digest
    label: str
    """Empty takes the answer back."""
    was: str = ""
    """The label that the page showed."""
    kind: Literal["query", "audit", "bulk", "wrong"]
    """`wrong` is no answer. It says that the picture is not of this class."""
    offered: str = Field("", pattern="^(c[0-9a-f]{10})?$")


class Outcome(BaseModel, frozen=True):
    result: Literal["taken", "conflict", "no such class", "no such picture"]
    label: str = ""
    """What the picture had before, and still has if the revision was not taken."""
    offered: str = ""


class _Marks(BaseModel):
    format_version: int = 1
    wrong: dict[str, str] = {}


class Desk:
    """Its attributes are replaced whole, so other threads may read them without a lock."""

    def __init__(self, workspace: Workspace, target: Domain, classes: list[str], budget: Budget) -> None:
        self._workspace, self._store, self._lock = workspace, AnswerStore(workspace), threading.RLock()
        self.classes = classes
        self.answers: dict[str, Label] = {}
        """By hash, in the order of labels.csv."""
        self.wrong = read_json(workspace / MARKS, _Marks, "no answer is lost").wrong
        self._params = workspace.params().data
        self.use(target, budget)

    def use(self, target: Domain, budget: Budget) -> None:
        with self._lock:
            self.finder, self._budget, self._seen = Finder(target), budget, ("", "")
            self.refresh()

    def refresh(self) -> None:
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

    def _take(self, revisions: list[Revision]) -> list[Outcome]:
        self.refresh()
        today, names = self._workspace.renaming(), {"", *possible_answers(self.classes)}
        number = self._round()
        outcomes, labels, wrong = {}, {}, dict(self.wrong)
        for one in revisions:
            row = self.finder.find("", one.sha256)
            if row is None or today(one.label) not in names:
                outcomes[one.sha256] = Outcome(result="no such picture" if row is None else "no such class")
            elif one.kind == "wrong":
                outcomes[one.sha256] = Outcome(result="taken", label=wrong.pop(one.sha256, ""))
                wrong |= {one.sha256: one.label} if one.label else {}
            else:
                name = self.finder.domain.ids[row]
                labels[one] = Label(name, today(one.label), number, one.kind, one.sha256, one.offered)
        pairs = [(label, one.was) for one, label in labels.items()]
        for (new, seen), old in zip(pairs, self._store.revise(pairs, self.finder, self.classes), strict=True):
            old = old or Label("", "")
            # A revision that is sent again, since its reply was lost, finds its own label.
            is_taken = old.label in (today(seen), new.label)
            outcomes[new.sha256] = Outcome(
                result="taken" if is_taken else "conflict", label=old.label, offered=old.offered
            )
        if wrong != self.wrong:
            write_whole(self._workspace / MARKS, _Marks(wrong=wrong).model_dump_json())
            self.wrong = wrong
        self.refresh()
        return [outcomes[one.sha256] for one in revisions]

    def _round(self) -> int:
        """There are no batches here. Answers get the round that the budget would have put them in."""
        budget, answers = self._budget, self.answers.values()
        planned = (
            spent(one.kind for one in answers)
            * budget.rounds
            // max(budget.total, SMALLEST_ROUND * budget.rounds)
        )
        return max([1 + planned, *(one.round for one in answers)])

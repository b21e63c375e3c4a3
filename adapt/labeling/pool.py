"""What the labeling commands work on: a workspace's target, classes and answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.labels import Label
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, fold
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.root import Workspace


class Example(NamedTuple):
    id: str
    sha256: str


@dataclass(frozen=True)
class Pool:
    store: AnswerStore
    target: Domain
    classes: list[str]
    is_current: bool = False
    """Whether the data was read just now, and not by the last `dvc repro`."""

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        """The target as the last `dvc repro` found it, which is quick. Classes in params.yaml count too."""
        new_classes = workspace.params().data.new_classes
        if not ((workspace / layout.CLASSES).is_file() and (target := workspace.manifest("target"))):
            return cls.scan(AnswerStore(workspace))
        spellings: dict[str, str] = {}
        for name in filter(None, (*workspace.classes(), *map(str.strip, new_classes))):
            spellings.setdefault(fold(name), name)
        return cls(
            AnswerStore(workspace),
            target,
            [name for key, name in spellings.items() if key not in (UNKNOWN_NAME, SKIP_NAME)],
        )

    @classmethod
    def scan(cls, store: AnswerStore) -> Self:
        """The target and the classes as they are now."""
        inputs = store.workspace.read_inputs()
        return cls(store, inputs.target, inputs.classes, is_current=True)

    @cached_property
    def answers(self) -> list[str]:
        """All that a person may say."""
        return [*self.classes, UNKNOWN_NAME, SKIP_NAME]

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.target)

    @property
    def workspace(self) -> Workspace:
        return self.store.workspace

    def spelling(self, label: str) -> str | None:
        position = self._spellings.find(label)
        return None if position is None else self.answers[position]

    def find(self, name: str, sha256: str = "") -> Example | None:
        row = self.finder.find(name, sha256)
        return None if row is None else self.example(row)

    def example(self, row: int) -> Example:
        return Example(self.target.ids[row], self.target.digests[row])

    def labels(self) -> dict[str, Label]:
        """labels.csv's answers about the target, by their examples' hashes."""
        labels: dict[str, Label] = {}
        for label in self.store.read(self.classes):
            if (row := self.finder.row_of(label)) is not None:
                labels.setdefault(self.target.digests[row], label)
        return labels

    @cached_property
    def _spellings(self) -> Lookup:
        return Lookup(self.answers)

"""What the labeling commands work on: a workspace's target, classes and answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.inputs import with_new_classes
from adapt.data.labels import Label, possible_answers
from adapt.utils.names import Lookup, Renaming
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
        new_classes, store = workspace.params().data.new_classes, AnswerStore(workspace)
        if (workspace / layout.CLASSES).is_file() and (target := workspace.manifest("target")):
            classes = with_new_classes(workspace.classes(), new_classes)
            return cls(store, target, sorted(workspace.renaming().classes(classes)))
        return cls.scan(store)

    @classmethod
    def scan(cls, store: AnswerStore) -> Self:
        """The target and the classes as they are now."""
        inputs = store.workspace.read_inputs()
        return cls(store, inputs.target, inputs.classes, is_current=True)

    @cached_property
    def answers(self) -> list[str]:
        return possible_answers(self.classes)

    @cached_property
    def _spellings(self) -> Lookup:
        return Lookup(self.answers)

    @cached_property
    def _renamed(self) -> Renaming:
        return self.workspace.renaming()

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.target)

    @property
    def workspace(self) -> Workspace:
        return self.store.workspace

    def spelling(self, label: str) -> str | None:
        return self._spellings.spelling(self._renamed(label))

    def find(self, name: str, sha256: str = "") -> Example | None:
        row = self.finder.find(name, sha256)
        return None if row is None else Example(self.target.ids[row], self.target.digests[row])

    def labels(self) -> dict[str, Label]:
        """labels.csv's answers about the target, by their examples' hashes."""
        labels: dict[str, Label] = {}
        for label in self.store.read(self.classes):
            if (row := self.finder.row_of(label)) is not None:
                labels.setdefault(self.target.digests[row], label)
        return labels

"""The target's examples and classes as they are now, which may be newer than the last `dvc repro`."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from adapt.config.params import load_params
from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.inputs import read_inputs
from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, Lookup, fold
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.utils.files import file_digest


class Example(NamedTuple):
    id: str
    sha256: str


@dataclass(frozen=True)
class Pool:
    target: Domain
    answers: list[str]
    """All that a person may say: the classes, then `unknown` and `skip`."""

    @classmethod
    def load(cls) -> Self:
        data = load_params(layout.PARAMS).data
        if layout.CLASSES.is_file() and (target := Workspace().manifest("target")):
            classes = Workspace().classes()
        else:
            inputs = read_inputs(data)
            target, classes = inputs.target, inputs.classes
        spellings: dict[str, str] = {}
        for name in filter(None, (*classes, *map(str.strip, data.new_classes), UNKNOWN_NAME, SKIP_NAME)):
            spellings.setdefault(fold(name), name)
        return cls(target, list(spellings.values()))

    def spelling(self, label: str) -> str | None:
        position = self._answers.find(label)
        return None if position is None else self.answers[position]

    def find(self, name: str, sha256: str = "") -> Example | None:
        """As `dvc repro` would find it, among the files that were added since the last one too."""
        if (row := self._finder.find(name, sha256)) is not None:
            return self._example(row)
        example = self._added(name)
        return example if example and sha256 in ("", example.sha256) else None

    def by_file_name(self, name: str) -> Example | None:
        """For tools that drop the folders: the only example with this file name."""
        row = self._rows_by_file_name.get(fold(name))
        return None if row is None else self._example(row)

    def _example(self, row: int) -> Example:
        return Example(self.target.ids[row], self.target.digests[row])

    def _added(self, name: str) -> Example | None:
        for form in self._finder.unrooted(name):
            inside = not form.startswith(("/", "../"))
            with suppress(OSError):  # Such as a name that is too long.
                if inside and (file := self.target.path / form).is_file():
                    return Example(form, file_digest(file))
        return None

    @cached_property
    def _answers(self) -> Lookup:
        return Lookup(self.answers)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.target)

    @cached_property
    def _rows_by_file_name(self) -> dict[str, int]:
        names = [fold(PurePosixPath(name).name) for name in self.target.ids]
        counts = Counter(names)
        return {name: row for row, name in enumerate(names) if counts[name] == 1}

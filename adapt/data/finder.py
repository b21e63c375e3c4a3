"""The one place that decides which example an id, a path or a hash means."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from posixpath import basename, splitext
from typing import TYPE_CHECKING, Self

from adapt.data.domains import Domain
from adapt.utils.names import Lookup, first_few, fold, tidy
from serve.errors import LabelError

if TYPE_CHECKING:
    from adapt.data.labels import Label

_DEEPEST = 100
"""No real path has more folders."""
_COUNTER = re.compile(r"([-_ ]\(?\d+\)?|_[a-z0-9]{7})$")
"""What tools append to a name that is taken: `-2`, ` (2)`, or seven random characters."""
_CUT_SHORT = re.compile(r"(.{60,})_[a-z0-9]{7}")
"""Label Studio cuts an upload's path to 100 characters, and appends seven random ones."""


class Finder:
    """Its indexes are built on first use, so keep one for as long as the domain lasts."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._ids = Lookup(domain.ids)

    @classmethod
    def among(cls, labels: Sequence["Label"]) -> Self:
        """A finder whose rows are `labels`. One that has no hash is found by its id alone."""
        ids, digests = [label.id for label in labels], [label.sha256 for label in labels]
        return cls(Domain(kind="images", path=Path("/"), ids=ids, digests=digests, labels=None))

    def find(self, name: str, sha256: str = "") -> int | None:
        """The row with this content, under this id if possible. Without a hash, the only row with this id."""
        rows, digests = self.with_id(name), self.domain.digests
        if not sha256:
            return rows[0] if len(rows) == 1 else None
        return next((row for row in rows if digests[row] in (sha256, "")), self._by_content.get(sha256))

    def row_of(self, label: "Label") -> int | None:
        """An answer without a hash stays with the example that it was fitted on, while that one exists."""
        fitted = label.fitted_sha256 if label.fitted_sha256 in self._by_content else ""
        return self.find(label.id, label.sha256 or fitted)

    def with_id(self, name: str) -> list[int]:
        """The rows with this id, which may have the domain's folder in front of it."""
        if rows := self._ids.find_all(name):
            return rows
        path = tidy(name)
        ids = {prefix + path.removeprefix(root) for root, prefix in self._roots if path.startswith(root)}
        return sorted({row for one in ids for row in self._ids.find_all(one)})

    def candidates(self, name: str, from_tool: bool = False) -> list[int]:
        """Each example that `name` could mean, counting exact copies once. Its first folders may be missing.

        A tool may also have put its own folders in front, or cleaned, cut or numbered the file's name. So
        a name from a tool is not taken for an id just because it equals one, unless it starts with `./`.
        """
        is_id = not from_tool or name.startswith("./")
        rows = (is_id and self.with_id(name)) or self._by_path(fold(name).split("/"), from_tool)
        if not is_id and "/" not in tidy(name):
            rows = [*rows, *self._before_renaming(fold(name))]
        return list({self.domain.digests[row]: row for row in reversed(rows)}.values())[::-1]

    def resolve(self, name: str) -> int:
        """The one row that `name` means."""
        rows = self.candidates(name)
        if len(rows) > 1:
            raise LabelError(f"{self.ambiguity(name, rows)}; give the whole id")
        if not rows:
            raise LabelError(f"{name[:200]!r} is not in {self.domain.name}{self.example_id}")
        return rows[0]

    def ambiguity(self, name: str, rows: Sequence[int]) -> str:
        return f"{name!r} could be any of {first_few(sorted(self.domain.ids[row] for row in rows), shown=6)}"

    @property
    def example_id(self) -> str:
        return f"; an id there looks like {self.domain.ids[0]!r}" if len(self.domain) else ""

    def _by_path(self, steps: list[str], any_root: bool) -> list[int]:
        """The files whose paths share the longest ending with `steps`, if a whole path or id is shared."""
        for start in range(max(len(steps) - _DEEPEST, 0), len(steps)):
            if rows := self._by_ending.get("/".join(steps[start:])):
                whole_ids = (tidy(self.domain.ids[row]).count("/") < len(steps) - start for row in rows)
                return rows if start == 0 or (any_root and any(whole_ids)) else []
        return []

    def _before_renaming(self, file_name: str) -> list[int]:
        """The files that a tool could have given this name."""
        stem, extension = splitext(file_name)
        rows = list(self._by_clean_name.get(file_name, ()))
        # A tool numbers a name only where several files share it.
        if len(namesakes := self._by_clean_name.get(_cleaned(_COUNTER.sub("", stem) + extension), ())) > 1:
            rows += namesakes
        if cut := _CUT_SHORT.fullmatch(stem):
            for name, others in self._by_clean_name.items():
                if name.startswith(cut[1]) and name.endswith(extension):
                    rows += others
        return rows

    @cached_property
    def _roots(self) -> set[tuple[str, str]]:
        """Each way to write one of the domain's folders, with the prefix of the ids in it."""
        roots = set()
        for prefix, folder in self.domain.locations.items():
            for path in (folder, folder.resolve()):
                steps = tidy(str(path)).split("/")
                roots |= {
                    ("".join(f"{step}/" for step in steps[at:]), prefix) for at in range(len(steps) + 1)
                }
        return roots

    @cached_property
    def _by_content(self) -> dict[str, int]:
        return {self.domain.digests[row]: row for row in self.domain.distinct_rows(leaving_out=[""])}

    @cached_property
    def _by_ending(self) -> dict[str, list[int]]:
        # Where there are several folders, the ids already start with their names.
        folder = [] if self.domain.parts else [fold(self.domain.path.resolve().name)]
        rows = defaultdict(list)
        for row, name in enumerate(self.domain.ids):
            steps = folder + fold(name).split("/")
            for start in range(len(steps)):
                rows["/".join(steps[start:])].append(row)
        return rows

    @cached_property
    def _by_clean_name(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self.domain.ids):
            # An accent is dropped if it is a character of its own, as it is on a Mac.
            for cleaned in {_cleaned(basename(fold(name))), fold(_cleaned(basename(name)))}:
                rows[cleaned].append(row)
        return rows


def _cleaned(file_name: str) -> str:
    """What Label Studio, like any Django application, makes of an upload's name."""
    return re.sub(r"[^-\w.]", "", file_name.replace(" ", "_"))

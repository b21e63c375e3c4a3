"""Recognising ids and class names as people retype them, and naming them in messages."""

import difflib
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

UNKNOWN_NAME = "unknown"
SKIP_NAME = "skip"

EXAMPLES_SHOWN = 3
LINES_SHOWN = 20


def tidy(name: str) -> str:
    """`name` in one Unicode form, with forward slashes and no `./`."""
    return posixpath.normpath(unicodedata.normalize("NFC", name.strip()).replace("\\", "/"))


def fold(name: str) -> str:
    """What is left of `name` without its letter case, Unicode form and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", tidy(name).casefold()).split())


def letters(name: str) -> str:
    """What Real World, real_world and RealWorld have in common."""
    return re.sub(r"[\W_]", "", fold(name))


def encodable(file_name: str) -> str:
    """With the bytes that are not UTF-8 spelled out, so that it can go into a table."""
    return os.fsencode(file_name).decode(errors="backslashreplace")


def _unpadded(name: str) -> str:
    """A spreadsheet saves 007 as 7, and a data frame saves 7 as 7.0."""
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", fold(name))


class Lookup:
    """Finds a name by its exact spelling first, and then by looser ones."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._positions: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def find(self, text: str) -> int | None:
        """The position of the name, if exactly one fits."""
        found = self.find_all(text)
        return found[0] if len(found) == 1 else None

    def spelling(self, text: str) -> str | None:
        position = self.find(text)
        return None if position is None else self._names[position]

    def find_all(self, text: str) -> list[int]:
        for key in (str, tidy, fold, _unpadded):
            if key not in self._positions:
                positions = defaultdict(list)
                for position, name in enumerate(self._names):
                    positions[key(name)].append(position)
                self._positions[key] = positions
            if found := self._positions[key].get(key(text)):
                return found
        return []


class Renaming:
    """Gives a class's name of today for any that it has had. Other names pass unchanged."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        self._names = {fold(old): new for old, new in renamed.items()}

    def __bool__(self) -> bool:
        return bool(self._names)

    def __call__(self, name: str) -> str:
        return self._names.get(fold(name), name) if self._names else name

    def classes(self, names: Iterable[str]) -> list[str]:
        """Each once, and without those that were merged into `unknown`."""
        return [name for name in dict.fromkeys(map(self, names)) if fold(name) != UNKNOWN_NAME]


def did_you_mean(text: str, names: Iterable[str]) -> str:
    """A sentence that offers the name nearest to `text`; empty where none is near."""
    spellings = {fold(name): name for name in names}
    nearest = difflib.get_close_matches(fold(text), spellings, n=1)
    return f"Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def suggestion(text: str, names: Iterable[str]) -> str:
    """A sentence that offers the name nearest to `text` or, where none is near, the first few."""
    choices = list({fold(name): name for name in names}.values())
    return did_you_mean(text, choices) or f"Choose from {first_few(choices, shown=12)}."


def first_few(names: Sequence[str], shown: int = EXAMPLES_SHOWN) -> str:
    """The first few of `names`, and how many more there are."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more


def listed(lines: Sequence[str]) -> str:
    """The first of `lines`, indented for a message."""
    more = [f"... and {len(lines) - LINES_SHOWN} more"] if len(lines) > LINES_SHOWN else []
    return "\n".join(f"  {line}" for line in (*lines[:LINES_SHOWN], *more))

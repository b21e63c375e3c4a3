"""Named choices that are imported on first use, so that checking a name does not load PyTorch."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from adapt.utils.names import suggestion

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry], Generic[Entry]):
    def __init__(self, kind: str, paths: dict[str, str]) -> None:
        """`paths` maps each name to `module:attribute`."""
        self._kind = kind
        self._paths = paths

    def __getitem__(self, name: str) -> Entry:
        return pkgutil.resolve_name(self._paths[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def spelling(self, text: str) -> str:
        """The registered name for `text`, in any letter case. A validator: it raises `ValueError`."""
        name = text.strip().lower().replace("_", "-")
        if name not in self._paths:
            raise ValueError(f"{text!r} is not {self._kind}. {suggestion(text, self._paths)}")
        return name

"""Which example of a domain an answer is about."""

from functools import cached_property

from adapt.data.domains import Domain
from adapt.utils.names import Lookup, tidy


class Finder:
    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._ids = Lookup(domain.ids)
        self._roots = [f"{tidy(str(root))}/" for root in (domain.path, domain.path.resolve())]

    def find(self, name: str, sha256: str = "") -> int | None:
        """Its row: by id while the content is unchanged, and else by content."""
        row = self.by_id(name)
        if row is not None and sha256 in ("", self._domain.digests[row]):
            return row
        return self._by_content.get(sha256)

    def by_id(self, name: str) -> int | None:
        if (row := self._ids.find(name)) is not None:
            return row
        return next((row for row in map(self._ids.find, self.unrooted(name)) if row is not None), None)

    def unrooted(self, name: str) -> list[str]:
        """People also write a file's path with the domain's folder in front."""
        return [tidy(name).removeprefix(root) for root in self._roots]

    @cached_property
    def _by_content(self) -> dict[str, int]:
        return {self._domain.digests[row]: row for row in self._domain.distinct_rows()}

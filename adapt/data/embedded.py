"""A domain together with its features, as the stages hand it on."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from adapt.data.domains import Domain


@dataclass(frozen=True)
class Embedded:
    domain: Domain
    features: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.domain)

    def take(self, rows: Sequence[int]) -> Self:
        return type(self)(self.domain.take(rows), self.features[list(rows)])

    def shuffled(self, seed: int) -> Self:
        """In an order that follows from the seed and the content alone, since names give classes away."""
        digests, labels = self.domain.digests, self.domain.labels or [""] * len(self)
        keys = [hashlib.sha256(f"{seed} {digest}".encode()).digest() for digest in digests]
        return self.take(sorted(range(len(self)), key=lambda row: (keys[row], labels[row])))

    def distinct(self, leaving_out: Collection[str] = ()) -> Self:
        """The first of each set of exact copies, less those with a digest in `leaving_out`."""
        first_rows: dict[str, int] = {}
        for row, digest in enumerate(self.domain.digests):
            if digest not in leaving_out:
                first_rows.setdefault(digest, row)
        return self.take(list(first_rows.values()))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "domain.json").write_text(self.domain.model_dump_json(), encoding="utf-8")
        np.save(folder / "features.npy", self.features)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if nothing was saved there."""
        if not (folder / "domain.json").exists():
            return None
        return cls(
            Domain.model_validate_json((folder / "domain.json").read_bytes()),
            np.load(folder / "features.npy"),
        )

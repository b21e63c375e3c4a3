"""A domain together with its features, as the stages hand it on."""

from collections.abc import Sequence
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

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "domain.json").write_text(self.domain.model_dump_json(), encoding="utf-8")
        np.save(folder / "features.npy", self.features)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if nothing was saved there. The features stay on disk, and are read as they are used."""
        if not (folder / "domain.json").exists():
            return None
        return cls(
            Domain.model_validate_json((folder / "domain.json").read_bytes()),
            np.load(folder / "features.npy", mmap_mode="r"),
        )

"""A domain together with its features, as the stages hand it on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from adapt.data.domains import Domain
from adapt.files import atomic, write_whole


@dataclass(frozen=True)
class Embedded:
    domain: Domain
    features: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.domain)

    def take(self, rows: Sequence[int]) -> Self:
        return type(self)(self.domain.take(rows), self.features[list(rows)])

    def save(self, folder: Path) -> None:
        features = np.ascontiguousarray(self.features)
        # Not np.save, which loses a file's last bytes to a full disk and does not say so.
        with atomic(folder / "features.npy") as temporary, temporary.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(features))
            file.write(features.data)
        write_whole(folder / "domain.json", self.domain.model_dump_json())

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if nothing was saved there. The features stay on disk, and are read as they are used."""
        if not (folder / "domain.json").exists():
            return None
        return cls(
            Domain.model_validate_json((folder / "domain.json").read_bytes()),
            np.load(folder / "features.npy", mmap_mode="r"),
        )

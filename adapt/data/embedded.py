"""A domain together with its features, as the stages hand it on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adapt.data.domains import Domain, feature_domain
from adapt.data.feature_files import from_arrays
from serve.utils.files import atomic, write_whole


@dataclass(frozen=True)
class Embedded:
    domain: Domain
    features: NDArray[np.float32]

    @classmethod
    def from_arrays(
        cls,
        features: ArrayLike,
        labels: ArrayLike | None = None,
        columns: Iterable[object] = (),
        *,
        name: str = "the array",
        order: Sequence[str] = (),
    ) -> Self:
        """What the same arrays give in a feature file. Messages say `name`. `order`: see `read_domain`."""
        arrays = {"features": features} | ({} if labels is None else {"labels": labels})
        domain, rows = feature_domain(
            from_arrays(Path(name), arrays, (), list(columns)), labels is not None, order
        )
        return cls(domain, rows.copy())  # The caller may go on to change its array.

    def __len__(self) -> int:
        return len(self.domain)

    def take(self, rows: Sequence[int]) -> Self:
        return type(self)(self.domain.take(rows), self.features[list(rows)])

    def save(self, folder: Path) -> None:
        save_in_pieces(folder, self.domain, [self.features])

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if nothing was saved there. The features stay on disk, and are read as they are used."""
        if not (folder / "domain.json").exists():
            return None
        return cls(
            Domain.model_validate_json((folder / "domain.json").read_bytes()),
            np.load(folder / "features.npy", mmap_mode="r"),
        )


def save_in_pieces(folder: Path, domain: Domain, pieces: Iterable[NDArray[np.float32]]) -> None:
    """Write what `Embedded.load` reads, from runs of consecutive rows."""
    remaining = map(np.ascontiguousarray, pieces)
    first = next(remaining)
    header = np.lib.format.header_data_from_array_1_0(first) | {"shape": (len(domain), first.shape[1])}
    # On a full disk, np.save loses the last bytes without a word, and a memory map raises SIGBUS.
    with atomic(folder / "features.npy") as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(piece.data for piece in chain([first], remaining))
    write_whole(folder / "domain.json", domain.model_dump_json())

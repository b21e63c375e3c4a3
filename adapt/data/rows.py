"""Row numbers, samples of them, and the class index of a row that has no class. It needs no PyTorch."""

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]

UNKNOWN = -1


def sample(rows: Rows, limit: int) -> Rows:
    """At most `limit` of `rows`, in their order, and the same ones every time."""
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:limit])]

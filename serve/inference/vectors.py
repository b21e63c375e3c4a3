"""Feature vectors, compared by their direction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def unit_length(rows: NDArray[Any]) -> NDArray[Any]:
    """Zeros stay zeros."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)

"""Choose a batch that is informative and varied. The rounds and the query route both call this."""

import numpy as np
from numpy.typing import NDArray

from serve.inference.vectors import unit_length

MAX_CANDIDATES = 2048
BANDWIDTH = 0.3


def select_batch(
    embedding: NDArray[np.float32],
    query_score: NDArray[np.float32],
    count: int,
    labelled: NDArray[np.float32] | None = None,
) -> list[int]:
    """Rows of `embedding` to label, best first, by uncertainty herding (Bae et al., ICLR 2025).

    Each pick gives the largest gain in Σ_x u(x) · max_l k(x, l), where u is the query score, l runs over
    the picks and the `labelled` embeddings, and k(x, l) = exp((cos(x, l) − 1) / BANDWIDTH).
    """
    candidates = np.argsort(-query_score, kind="stable")[: max(MAX_CANDIDATES, count)]
    points = unit_length(embedding[candidates])
    uncertainty = np.maximum(query_score[candidates], 1e-6)
    kernel = np.exp((points @ points.T - 1) / BANDWIDTH)
    covered = np.zeros(len(points), np.float32)
    if labelled is not None and len(labelled):
        covered = np.exp(((points @ unit_length(labelled).T).max(axis=1) - 1) / BANDWIDTH)
    picks: list[int] = []
    gain = np.maximum(kernel - covered, 0) @ uncertainty
    while len(picks) < min(count, len(points)):
        # Gains only shrink, so a stale one is an upper bound, and only the leader needs a fresh one.
        leader = int(gain.argmax())
        gain[leader] = np.maximum(kernel[leader] - covered, 0) @ uncertainty
        if gain.argmax() == leader:
            picks.append(leader)
            covered, gain[leader] = np.maximum(covered, kernel[leader]), -1
    return candidates[picks].tolist()

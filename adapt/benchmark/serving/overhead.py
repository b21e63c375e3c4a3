"""What the server adds to a lone request."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from adapt.benchmark.serving.load import for_seconds, send
from adapt.benchmark.serving.photos import SIDE
from serve.inference.images import decode
from serve.inference.runtime import open_session

Timer = Callable[[Sequence[bytes]], list[float]]
"""The seconds that each image took."""

TURN = 4
"""Images in a row. The first may find the processor's caches filled by the other side."""


def lone_overhead_ms(url: str, model: Path, photos: Sequence[bytes], seconds: float) -> float:
    """Beyond decoding the same image and running it in a bare session."""
    session = open_session(model, "cpu")

    def served(turn: Sequence[bytes]) -> list[float]:
        return [reply.seconds for reply in send(url, turn, clients=1)]

    def bare(turn: Sequence[bytes]) -> list[float]:
        times = [time.perf_counter()]
        for photo in turn:
            session.run(None, {"images": decode(photo, SIDE)[np.newaxis]})
            times.append(time.perf_counter())
        return [*np.diff(times)]

    turns = [photos[start : start + TURN] for start in range(0, len(photos), TURN)]
    return median_gap_ms(served, bare, for_seconds(turns, seconds))


def median_gap_ms(ours: Timer, theirs: Timer, turns: Iterable[Sequence[bytes]]) -> float:
    """The two take turns, since a shared core's speed drifts by more than the gap between them."""
    gaps = [np.subtract(ours(turn), theirs(turn)) for turn in turns]
    return 1000 * float(np.median(np.concatenate(gaps)))

"""The ceiling, which is our graph in a bare onnxruntime session, and what the server adds to it."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from adapt.benchmark.serving.load import (
    CLIENTS,
    LONE_SHARE,
    Figures,
    Speed,
    durations,
    for_seconds,
    send,
    timed,
)
from adapt.benchmark.serving.photos import SIDE
from serve.inference.images import decode
from serve.inference.runtime import open_session
from serve.utils.cores import usable_cores

BATCH = 8
BATCH_PER_CORE = 4
LOADED_TURNS = 4
TURN = 4
"""Images in a row. The first may find the processor's caches filled by the other side."""

Timer = Callable[[Sequence[bytes]], list[float]]
"""The seconds that each image took."""


def measure_bare(model: Path, images: NDArray[np.uint8], seconds: float) -> Figures:
    """In a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, model, images, seconds).result()


def _measure(model: Path, images: NDArray[np.uint8], seconds: float) -> Figures:
    start = time.perf_counter()
    session = open_session(model, "cpu")
    session.run(None, {"images": images[:1]})
    ready_seconds = time.perf_counter() - start
    lone = _speed(session, images[:1], 1, LONE_SHARE * seconds)
    together = _speed(session, images[:BATCH], 1, seconds / 2)
    megabytes = psutil.Process().memory_info().rss / 1e6
    on_one_core = open_session(model, "cpu", threads=1)
    apart = _speed(on_one_core, images[:BATCH_PER_CORE], usable_cores(), seconds / 2)
    return Figures(lone, max(together, apart), megabytes, ready_seconds)


def _speed(session: InferenceSession, batch: NDArray[np.uint8], callers: int, seconds: float) -> Speed:
    def call(_: int) -> list[float]:
        session.run(None, {"images": batch})  # The first run of a shape allocates.
        return durations(lambda images: session.run(None, {"images": images}), for_seconds([batch], seconds))

    with ThreadPoolExecutor(callers) as threads:
        latencies = np.concatenate(list(threads.map(call, range(callers))))
    return Speed.of(latencies.repeat(len(batch)).tolist(), latencies.sum() / callers)


def share_of_bare(url: str, model: Path, photos: Sequence[bytes], seconds: float) -> float:
    """The server's images a second under load, over those of the bare session. The two take turns."""
    images, turn = np.stack([decode(photo, SIDE) for photo in photos[:BATCH]]), seconds / LOADED_TURNS
    together, apart = open_session(model, "cpu"), open_session(model, "cpu", threads=1)
    speeds = [
        (
            timed(url, for_seconds(photos, turn), CLIENTS)[0],
            _speed(together, images, 1, turn / 2),
            _speed(apart, images[:BATCH_PER_CORE], usable_cores(), turn / 2),
        )
        for _ in range(LOADED_TURNS)
    ]
    served, *bare = np.mean([[one.images_a_second for one in row] for row in speeds], axis=0)
    return float(served / max(bare))


def lone_overhead_ms(url: str, model: Path, photos: Sequence[bytes], seconds: float) -> float:
    """Beyond decoding the same image and running it in a bare session."""
    session = open_session(model, "cpu")

    def served(turn: Sequence[bytes]) -> list[float]:
        return [reply.seconds for reply in send(url, turn, clients=1)]

    def bare(turn: Sequence[bytes]) -> list[float]:
        return durations(lambda photo: session.run(None, {"images": decode(photo, SIDE)[np.newaxis]}), turn)

    turns = [photos[start : start + TURN] for start in range(0, len(photos), TURN)]
    return median_gap_ms(served, bare, for_seconds(turns, seconds))


def median_gap_ms(ours: Timer, theirs: Timer, turns: Iterable[Sequence[bytes]]) -> float:
    """The two take turns, since a shared core's speed drifts by more than the gap between them."""
    gaps = [np.subtract(ours(turn), theirs(turn)) for turn in turns]
    return 1000 * float(np.median(np.concatenate(gaps)))

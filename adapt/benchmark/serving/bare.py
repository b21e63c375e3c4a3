"""The ceiling: our graph in a bare onnxruntime session, on images that are decoded already."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from adapt.benchmark.serving.figures import LONE_SHARE, Figures, Speed
from adapt.benchmark.serving.load import for_seconds
from serve.inference.runtime import open_session
from serve.utils.cores import usable_cores

BATCH = 8
BATCH_PER_CORE = 4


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
    apart = _speed(
        open_session(model, "cpu", threads=1), images[:BATCH_PER_CORE], usable_cores(), seconds / 2
    )
    return Figures(lone, max(together, apart), megabytes, ready_seconds)


def _speed(session: InferenceSession, batch: NDArray[np.uint8], callers: int, seconds: float) -> Speed:
    def call(_: int) -> tuple[list[float], float]:
        session.run(None, {"images": batch})  # The first run of a shape allocates.
        times = [time.perf_counter()]
        for images in for_seconds([batch], seconds):
            session.run(None, {"images": images})
            times.append(time.perf_counter())
        return np.diff(times).repeat(len(batch)).tolist(), times[-1] - times[0]

    with ThreadPoolExecutor(callers) as threads:
        latencies, spans = zip(*threads.map(call, range(callers)), strict=True)
    return Speed.of([latency for own in latencies for latency in own], float(np.mean(spans)))

"""Starting a server, and measuring it from outside."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from adapt.benchmark.serving.figures import CLIENTS, LONE_SHARE, Agreement, Figures, Speed
from adapt.benchmark.serving.load import Reply, for_seconds, send
from serve.errors import InputError
from serve.handlers.schemas import Classification
from serve.server.preflight import HOST

START_SECONDS = 600
POLL_SECONDS = 0.2


class Served(NamedTuple):
    url: str
    process: psutil.Process
    ready_seconds: float


class Measurement(NamedTuple):
    figures: Figures
    lone: list[Reply]
    loaded: list[Reply]


@contextmanager
def launched(
    command: list[str],
    folder: Path,
    is_ready: Callable[[str], bool],
    variables: dict[str, str],
    **options: Any,
) -> Iterator[tuple[psutil.Process, float]]:
    """The process, and the seconds until `is_ready`, which is given its output. `options` are Popen's."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TS_")}
    log, start = folder / "console.log", time.perf_counter()
    with (
        log.open("wb") as console,
        subprocess.Popen(
            command,
            cwd=folder,
            env=inherited | variables,
            stdout=console,
            stderr=console,
            **options,
        ) as process,
    ):
        try:
            while not is_ready(output := log.read_text("utf-8", errors="replace")):
                failed = process.poll() is not None or "Traceback" in output
                if failed or time.perf_counter() - start > START_SECONDS:
                    raise InputError(f"a server did not start. Its output ends:\n{output[-3000:]}")
                time.sleep(POLL_SECONDS)
            yield psutil.Process(process.pid), time.perf_counter() - start
        finally:
            process.terminate()


@contextmanager
def our_server(workspace: Path, port: int) -> Iterator[Served]:
    command = [sys.executable, "-c", "from adapt.cli import main; main()"]
    command += ["serve", f"--port={port}", "--no-auth", "--device=cpu"]
    with launched(command, workspace, lambda output: "Ready at" in output, {}) as started:
        yield Served(f"http://{HOST}:{port}/predictions/classify", *started)


def measure(server: Served, photos: Sequence[bytes], seconds: float) -> Measurement:
    _timed(server.url, islice(cycle(photos), CLIENTS), CLIENTS)  # To warm up.
    loaded, under_load = _timed(server.url, for_seconds(photos, seconds), CLIENTS)
    lone, alone = _timed(server.url, for_seconds(photos, LONE_SHARE * seconds), 1)
    processes = [server.process, *server.process.children(recursive=True)]
    megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    return Measurement(Figures(lone, loaded, megabytes, server.ready_seconds), alone, under_load)


def agreement(ours: Measurement, photos: int) -> Agreement:
    alone = [Classification.model_validate_json(reply.body) for reply in ours.lone[:photos]]
    pairs = [
        (alone[row % photos], Classification.model_validate_json(reply.body))
        for row, reply in enumerate(ours.loaded)
        if row % photos < len(alone)
    ]
    differences = [abs(a - b) for pair in pairs for a, b in zip(*map(_scores, pair), strict=True)]
    return Agreement(len(pairs), sum(one.label != other.label for one, other in pairs), max(differences))


def _scores(answer: Classification) -> list[float]:
    return [answer.known_score, *dict(answer.criteria).values(), *(one.probability for one in answer.top)]


def _timed(url: str, bodies: Iterable[bytes], clients: int) -> tuple[Speed, list[Reply]]:
    start = time.perf_counter()
    replies = send(url, bodies, clients)
    seconds = time.perf_counter() - start
    if failed := [reply for reply in replies if reply.status != 200]:
        raise InputError(
            f"{url} answered {failed[0].status}: {failed[0].body.decode(errors='replace').strip()}\n"
            "The stock handler reads only RGB images; give --images a folder of colour JPEGs."
        )
    return Speed.of([reply.seconds for reply in replies], seconds), replies

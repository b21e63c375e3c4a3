"""Measuring a server from outside. The clients share its cores, so all of them are one thread."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice, takewhile
from typing import NamedTuple, Self, TypeVar

import aiohttp
import numpy as np
import psutil

from serve.errors import InputError
from serve.handlers.schemas import Classification

Item = TypeVar("Item")

CLASSES = 31
CLIENTS = 16
LONE_SHARE = 0.4
"""How long the lone client runs, as a share of the time under load."""


class Served(NamedTuple):
    url: str
    process: psutil.Process
    ready_seconds: float


class Reply(NamedTuple):
    status: int
    body: bytes
    seconds: float


class Speed(NamedTuple):
    images_a_second: float
    p50_ms: float
    p99_ms: float

    @classmethod
    def of(cls, latencies: Sequence[float], seconds: float) -> Self:
        """From each image's latency, and the time that all of them took."""
        return cls(len(latencies) / seconds, *1000 * np.percentile(latencies, [50, 99]))


class Figures(NamedTuple):
    lone: Speed
    loaded: Speed
    megabytes: float
    ready_seconds: float


class Agreement(NamedTuple):
    """Between answers under load and those that the same images got alone."""

    answers: int
    other_labels: int
    largest_difference: float


def measure(
    server: Served, photos: Sequence[bytes], seconds: float
) -> tuple[Figures, list[Reply], list[Reply]]:
    """Its figures, the lone client's replies and the replies under load."""
    timed(server.url, islice(cycle(photos), CLIENTS), CLIENTS)  # To warm up.
    loaded, under_load = timed(server.url, for_seconds(photos, seconds), CLIENTS)
    lone, alone = timed(server.url, for_seconds(photos, LONE_SHARE * seconds), 1)
    processes = [server.process, *server.process.children(recursive=True)]
    megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    return Figures(lone, loaded, megabytes, server.ready_seconds), alone, under_load


def agreement(lone: list[Reply], loaded: list[Reply], photos: int) -> Agreement:
    pairs = [
        [Classification.model_validate_json(one.body) for one in (lone[row % photos], reply)]
        for row, reply in enumerate(loaded)
        if row % photos < len(lone)
    ]
    differences = [abs(a - b) for pair in pairs for a, b in zip(*map(_scores, pair), strict=True)]
    return Agreement(len(pairs), sum(one.label != other.label for one, other in pairs), max(differences))


def durations(work: Callable[[Item], object], items: Iterable[Item]) -> list[float]:
    """The seconds that `work` takes on each."""
    times = [time.perf_counter()]
    for item in items:
        work(item)
        times.append(time.perf_counter())
    return list(np.diff(times))


def for_seconds(items: Sequence[Item], seconds: float) -> Iterator[Item]:
    """`items`, round and round until the time is up, but at least the first."""
    deadline = time.perf_counter() + seconds
    rounds = cycle(items)
    yield next(rounds)
    yield from takewhile(lambda _: time.perf_counter() < deadline, rounds)


def send(url: str, bodies: Iterable[bytes], clients: int) -> list[Reply]:
    """POST each body, and return the replies in that order. A client sends its next once it is answered."""
    waiting = enumerate(bodies)
    replies: dict[int, Reply] = {}

    async def client() -> None:
        async with aiohttp.ClientSession() as session:
            for number, body in waiting:
                start = time.perf_counter()
                async with session.post(url, data=body) as response:
                    answer = await response.read()
                replies[number] = Reply(response.status, answer, time.perf_counter() - start)

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(all_clients())
    return [replies[number] for number in range(len(replies))]


def _scores(answer: Classification) -> list[float]:
    return [answer.known_score, *dict(answer.criteria).values(), *(one.probability for one in answer.top)]


def timed(url: str, bodies: Iterable[bytes], clients: int) -> tuple[Speed, list[Reply]]:
    start = time.perf_counter()
    replies = send(url, bodies, clients)
    seconds = time.perf_counter() - start
    if failed := [reply for reply in replies if reply.status != 200]:
        raise InputError(
            f"{url} answered {failed[0].status}: {failed[0].body.decode(errors='replace').strip()}\n"
            "The stock handler reads only RGB images; give --images a folder of colour JPEGs."
        )
    return Speed.of([reply.seconds for reply in replies], seconds), replies

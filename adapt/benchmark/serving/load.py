"""A load generator. It shares the server's cores, so all its clients are one thread."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, takewhile
from typing import NamedTuple, TypeVar

import aiohttp

Item = TypeVar("Item")


class Reply(NamedTuple):
    status: int
    body: bytes
    seconds: float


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
                    replies[number] = Reply(
                        response.status, await response.read(), time.perf_counter() - start
                    )

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(all_clients())
    return [replies[number] for number in range(len(replies))]

"""Runs a graph over many items on a Ray cluster, through the function that would run it here."""

import logging
import os
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from adapt.utils.console import say
from adapt.utils.streams import chunks
from serve.errors import InputError
from serve.inference.runtime import Device

Loaded = TypeVar("Loaded")
Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK = 256
"""Items in one task: what a worker's death costs."""

BLOCKS_PER_WORKER = 128
"""That are handed to Ray at once, which bounds this process's memory."""
RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Else Ray looks for a route to 8.8.8.8, and puts that interface's address in place of 127.0.0.1.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Else it tries for minutes to talk to a port that is not Ray's.
    "RAY_NUM_REDIS_GET_RETRIES": "2",
    # Its core logs harmless things as errors. Real ones are raised too.
    "RAY_BACKEND_LOG_LEVEL": "fatal",
}


def run_on_cluster(
    address: str,
    work: Callable[[Loaded, Iterable[Item]], Iterable[Result]],
    load: Callable[..., Loaded],
    graph: Path,
    device: Device,
    items: Iterable[Item],
    *,
    in_order: bool,
) -> Iterator[Result]:
    """What `work(load(graph, device), items)` yields, from one worker for each GPU or CPU."""
    with _connected(address):
        import ray.data

        resource, slots = _slots(address, device, ray.cluster_resources())
        arguments = work, load, ray.put(graph.read_bytes()), device
        # Ray Data carries columns, so each block of Python objects travels as one cell.
        for wave in chunks(map(pickle.dumps, chunks(items, BLOCK)), BLOCKS_PER_WORKER * slots):
            workers = min(slots, len(wave))
            say(f"Running on {workers} of the {slots} {resource}s at {address}")
            blocks = [{"number": number, "items": block} for number, block in enumerate(wave)]
            dataset = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map(
                _Worker,
                fn_constructor_args=arguments,
                compute=ray.data.ActorPoolStrategy(size=workers),
                num_cpus=int(resource == "CPU"),
                num_gpus=int(resource == "GPU"),
            )
            yield from _results(dataset.iter_rows(), in_order)


def _results(rows: Iterable[dict[str, Any]], in_order: bool) -> Iterator[Any]:
    """Ray's own ordering stops the other workers while one block is late, so early ones wait here."""
    waiting: dict[int, bytes] = {}
    turn = 0
    for row in rows:
        if row["error"]:
            raise InputError(row["error"])
        waiting[row["number"] if in_order else turn] = row["results"]
        while turn in waiting:
            yield from pickle.loads(waiting.pop(turn))
            turn += 1


class _Worker:
    """A Ray actor. The graph comes through the object store, so the nodes need not share a disk."""

    def __init__(
        self, work: Callable[..., Iterable[Any]], load: Callable[..., Any], graph: Any, device: Device
    ) -> None:
        self._work, self._load, self._graph, self._device = work, load, graph, device

    @cached_property
    def _loaded(self) -> Any:
        import ray

        with TemporaryDirectory() as folder:
            path = Path(folder, "graph.onnx")
            path.write_bytes(ray.get(self._graph))
            return self._load(path, self._device, threads=1)

    def __call__(self, block: dict[str, Any]) -> dict[str, Any]:
        try:
            results, error = list(self._work(self._loaded, pickle.loads(block["items"]))), ""
        except InputError as cause:  # Ray would wrap it in tracebacks.
            results, error = [], f"on the cluster's node {socket.gethostname()}: {cause}"
        return {"number": block["number"], "results": pickle.dumps(results), "error": error}


@contextmanager
def _connected(address: str) -> Iterator[None]:
    if find_spec("ray") is None:
        raise InputError(
            f"the cluster at {address} needs the extra `cluster`; install Acclimate again with it"
        )
    _check_address(address)
    os.environ.update(RAY_SETTINGS)
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"cannot join a Ray cluster at {address} ({_last_line(error.__cause__ or error)}); "
            "give the address that `ray start --head` printed, and run this on one of the cluster's nodes"
        ) from None
    try:
        yield
    except (ray.exceptions.RayError, ray.data.exceptions.ExecutionTimeoutError) as error:
        raise InputError(
            f"the cluster at {address} failed ({_last_line(error)}); "
            "check that its nodes are up and have this version of Acclimate, and run again"
        ) from None
    finally:
        ray.shutdown()


def _check_address(address: str) -> None:
    """Ray would start a cluster for some addresses, and takes minutes to give up on others."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError(
            f"{address!r} is not a cluster's address; give its head's HOST:PORT, as in 10.0.0.1:6379"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"no cluster answers at {address} ({error}); start it, or name no cluster to work on this machine"
        ) from None


def _slots(address: str, device: Device, resources: dict[str, float]) -> tuple[str, int]:
    """What each worker takes one of, and how many of those the cluster has."""
    resource = "GPU" if device == "cuda" or (device == "auto" and resources.get("GPU")) else "CPU"
    if resources.get(resource, 0) < 1:
        raise InputError(
            f"the cluster at {address} has no {resource}; add a node with one, or change the device"
        )
    return resource, int(resources[resource])


def _last_line(error: BaseException) -> str:
    return str(error).strip().rpartition("\n")[2]

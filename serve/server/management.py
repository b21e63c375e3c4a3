"""A running TorchServe's slots, started, tried, switched and stopped through its management port."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

from serve.errors import InputError
from serve.handlers import PROVIDER_HEADER
from serve.inference.metadata import Metadata
from serve.inference.sample import sample_body
from serve.server import torchserve
from serve.server.files import LOG_FILE, STORE, key_headers, read_settings
from serve.server.slots import Slot
from serve.server.tuning import START_SECONDS

POLL_SECONDS = 0.2


class NotAnswering(InputError):
    """The server is starting or stopping."""


class Management:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = read_settings(folder)
        self.see_log = f"The details are in {folder / LOG_FILE}"
        # Plain HTTP on this machine: no proxy, no certificates to load, and no connection left to close.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._client = httpx.Client(trust_env=False, verify=False, timeout=120, limits=limits)

    def serving(self, route: str) -> Slot:
        """The slot that gets the route's requests."""
        return Slot(self.folder / STORE, route, self._call("GET", route)[0]["modelVersion"])

    def switch_to(self, slot: Slot) -> None:
        self._call("PUT", f"{slot.route}/{slot.name}/set-default")

    def is_ready(self, slot: Slot) -> bool:
        return len(ready_workers(self._describe(slot))) >= slot.worker_settings["minWorkers"]

    def start(self, slot: Slot) -> None:
        """Return once all the slot's workers have loaded their model."""
        settings = slot.worker_settings
        # A synchronous call would block one of the threads that serve predictions for as long as this takes.
        self._scale(slot, settings["minWorkers"], settings["maxWorkers"])
        deadline = time.monotonic() + START_SECONDS
        while len(ready_workers(state := self._describe(slot))) < settings["minWorkers"]:
            # TorchServe would restart a failing worker for minutes, and shows it as loading meanwhile.
            if not all(psutil.pid_exists(one["pid"]) for one in state["workers"] if one["pid"] > 0):
                cause = slot.load_error or torchserve.NO_MESSAGE
                raise InputError(f"a {slot.route} worker could not load the model: {cause}\n{self.see_log}")
            if time.monotonic() > deadline:
                raise InputError(f"{slot.route} did not load in {START_SECONDS} seconds. {self.see_log}")
            time.sleep(POLL_SECONDS)

    def try_out(self, slot: Slot, metadata: Metadata) -> str:
        """Send the slot a request, and return the execution provider that answered it."""
        body = sample_body(metadata) if slot.route == "classify" else b'{"items": []}'
        url = f"{self.settings.url}/predictions/{slot.route}/{slot.name}"
        answer = self._send("POST", url, "inference", content=body)
        if answer.is_error or PROVIDER_HEADER not in answer.headers:
            raise InputError(f"{slot.route} failed on a sample: {answer.text.strip()}\n{self.see_log}")
        return str(answer.headers[PROVIDER_HEADER])

    def stop(self, slot: Slot) -> None:
        """Stop the workers of a slot that gets no new requests, once they have answered their last.

        TorchServe would strand those, and does not show which workers are busy. But the queue is first in,
        first out, so a worker that answers a ping sent now has nothing older left to do.
        """
        finished: set[int] = set()
        deadline = time.monotonic() + START_SECONDS
        while True:
            state = self._describe(slot)
            busy = ready_workers(state) - finished
            # Requests that wait for a worker to restart are owed an answer too, but it may never come.
            if not busy and (not state["jobQueueStatus"]["pendingRequests"] or time.monotonic() > deadline):
                break
            if busy and (pid := self._ping_worker(slot)) in busy:
                finished.add(pid)
            else:
                time.sleep(POLL_SECONDS)
        self._scale(slot, 0, 0)

    def _ping_worker(self, slot: Slot) -> Any:
        """The pid of whichever worker is free first. None if the queue is full, or none is free for long."""
        with suppress(NotAnswering):
            (description,) = self._call("GET", f"{slot.route}/{slot.name}?customized=true")
            return description["customizedMetadata"]["pid"]
        return None

    def _scale(self, slot: Slot, fewest: int, most: int) -> None:
        self._call("PUT", f"{slot.route}/{slot.name}?min_worker={fewest}&max_worker={most}")

    def _describe(self, slot: Slot) -> Any:
        return self._call("GET", f"{slot.route}/{slot.name}")[0]

    def _call(self, method: str, path: str) -> Any:
        answer = self._send(method, f"{self.settings.management_url}/models/{path}", "management")
        if answer.is_error:
            raise self._not_answering(" ".join(answer.text.split()))
        return answer.json()

    def _send(self, method: str, url: str, role: str, **request: Any) -> httpx.Response:
        try:
            return self._client.request(method, url, headers=key_headers(self.folder, role), **request)
        except httpx.TransportError as error:
            raise self._not_answering(str(error)) from None

    def _not_answering(self, cause: str) -> NotAnswering:
        return NotAnswering(
            f"the server on port {self.settings.port} does not answer as it should ({cause}); "
            f"try again, or restart it. {self.see_log}"
        )


def ready_workers(description: Any) -> set[int]:
    """Their pids, from the management port's description of one slot."""
    return {worker["pid"] for worker in description["workers"] if worker["status"] == "READY"}

"""The process that embeds pictures and trains source models, so that neither holds up an answer."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock

from adapt.data.folders import stamp
from adapt.utils.console import logger, print_messages, say_each_once, watch_progress
from adapt.utils.storage import needs_no_traceback
from adapt.workbench import FOLDER
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.root import Workspace
from serve.errors import InputError

if TYPE_CHECKING:
    from adapt.active.growing import GrowingPool

PREPARED = FOLDER / "prepared"
POLL_SECONDS = 0.25


class Activity(NamedTuple):
    """What is being done. There is no text while nothing is."""

    text: str = ""
    done: int = 0
    total: int = 0


class Failure(NamedTuple):
    """It lasts until the next message."""

    text: str


class Note(NamedTuple):
    text: str


def check_workspace(workspace: Workspace) -> None:
    if workspace.params().data.truth:
        raise InputError(
            f"this workspace answers its own questions from `data.truth`; empty that key in {layout.PARAMS}"
        )


def start(workspace: Workspace) -> Iterator[object]:
    """The process's messages. After a `Prepared`, its folder stays as it is until the next is asked for."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=_run, args=(workspace, theirs), daemon=True).start()
    theirs.close()
    return _messages(ours)


def _messages(connection: Connection) -> Iterator[object]:
    with suppress(EOFError, OSError):
        while True:
            yield (message := connection.recv())
            if not isinstance(message, Activity | Failure | Note):
                connection.send(None)
    yield Failure("The process that prepares the pictures has stopped. Start `acclimate label` again.")


def _run(workspace: Workspace, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    print_messages()
    say_each_once()
    # After a restart, the last workbench's process may take a moment to end.
    with FileLock(workspace / FOLDER / "prepared.lock"):
        _Preparer(workspace, connection).run()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


class _Preparer(logging.Handler):
    def __init__(self, workspace: Workspace, connection: Connection) -> None:
        super().__init__()
        self._workspace, self._connection, self._store = workspace, connection, AnswerStore(workspace)
        self._pool: GrowingPool | None = None
        self._has_published = False
        self._last_report = 0.0
        logger.addHandler(self)
        watch_progress(self._report)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        self._connection.send(Note(text) if record.levelno >= logging.WARNING else Activity(text))

    def run(self) -> None:
        """After a failure, it waits for a change to params.yaml or labels.csv."""
        seen, is_done = None, False
        while True:
            now = stamp(self._workspace / layout.PARAMS), stamp(self._workspace / layout.LABELS)
            if now == seen and is_done:
                time.sleep(POLL_SECONDS)
                continue
            if not seen or now[0] != seen[0]:
                self._pool = None
            seen = now
            try:
                is_done = self._step()
            except Exception as error:
                if not needs_no_traceback(error):
                    raise
                self._connection.send(Failure(str(error)))
                self._pool, is_done = None, True

    def _step(self) -> bool:
        from adapt.active.growing import GrowingPool

        if self._pool is None:
            self._connection.send(Activity("Reading the classes and the pictures"))
            check_workspace(self._workspace)
            pool = GrowingPool(
                self._workspace.params(), self._workspace, Workspace(self._workspace / PREPARED)
            )
            if pool.inputs.target.kind != "images":
                raise InputError(
                    f"the target holds features, so there are no pictures; fill in {layout.TO_LABEL}"
                )
            self._pool = pool
            self._connection.send(Activity("Preparing the model"))
        labels = self._store.read(self._pool.inputs.classes)
        if prepared := self._pool.step(labels):
            self._connection.send(prepared)
            self._connection.recv()
            if not self._has_published:
                os.nice(10)  # From here on, a person's answers come first.
                self._has_published = True
        if is_done := self._pool.is_done(labels):
            self._connection.send(Activity())
        return is_done

    def _report(self, description: str, done: int, total: int) -> None:
        if done and time.monotonic() - self._last_report < POLL_SECONDS:
            return
        self._last_report = time.monotonic()
        if self._pool and description == f"Embedding {self._pool.inputs.target.name}":
            description = "Embedding the new pictures"
            if self._has_published and self._pool.waiting >= total:
                done, total = done + self._pool.wanted - self._pool.waiting, self._pool.wanted
        self._connection.send(Activity(description, done, total))

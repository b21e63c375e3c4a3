"""Keeps a model fitted to the answers, on a thread of its own."""

import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from adapt.utils.console import console
from adapt.utils.storage import needs_no_traceback
from adapt.workbench import preparer
from adapt.workbench.preparer import POLL_SECONDS, Activity, Failure, Note
from adapt.workspace.root import Workspace
from serve.errors import InputError

if TYPE_CHECKING:
    from adapt.active.growing import Prepared
    from adapt.workbench.desk import Desk
    from adapt.workbench.view import Basis, View

NOTES_KEPT = 8


class NotReady(Exception):
    """The first model is still being built."""


class Live:
    """The page can be served before this has imported PyTorch."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.activity = Activity("Starting")
        self.notes: list[str] = []
        self._errors = dict.fromkeys(("preparing", "loading", "fitting"), "")
        self._basis: Basis | None = None
        self._desk: Desk | None = None
        self._view: View | None = None
        self._wake = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._listen, args=(preparer.start(self.workspace),), daemon=True).start()
        threading.Thread(target=self._keep_fitting, daemon=True).start()

    @property
    def error(self) -> str:
        return next(filter(None, self._errors.values()), "")

    def current(self) -> tuple["Desk", "View"]:
        if self._desk is None or self._view is None:
            raise NotReady
        return self._desk, self._view

    def wake(self) -> None:
        """The answers have changed."""
        self._wake.set()

    def _listen(self, messages: Iterator[object]) -> None:
        for message in messages:
            self._errors["preparing"] = ""
            if isinstance(message, Activity):
                self.activity = message
            elif isinstance(message, Note):
                self.notes = [*self.notes, message.text][-NOTES_KEPT:]
            elif isinstance(message, Failure):
                self._fail("preparing", InputError(message.text))
                self.activity = Activity()
            else:
                try:
                    self._load(message)  # type: ignore[arg-type]
                    self._errors["loading"] = ""
                except Exception as error:
                    self._fail("loading", error)

    def _load(self, prepared: "Prepared") -> None:
        from adapt.workbench.desk import Desk
        from adapt.workbench.view import Basis

        basis = Basis(prepared, Workspace(self.workspace / preparer.PREPARED), self.workspace)
        target, budget = basis.core.examples.target.domain, basis.core.budget
        if self._desk is None:
            self._desk = Desk(self.workspace, target, budget)
        else:
            self._desk.use(target, budget)
        self._basis = basis
        self.wake()

    def _keep_fitting(self) -> None:
        from adapt.workbench.view import View

        os.nice(5)  # On Linux, for this thread alone: the page and the answers come first.
        tried = None
        while True:
            self._wake.wait(POLL_SECONDS)
            self._wake.clear()
            if self._basis is None or self._desk is None:
                continue
            try:
                self._desk.refresh()
                wanted = self._basis, self._desk.answers
                if wanted != tried:
                    tried = wanted
                    self._view = View(*wanted, serial=self._view.serial + 1 if self._view else 1)
                if self._view and wanted == (self._view.basis, self._view.answers):
                    self._errors["fitting"] = ""
            except Exception as error:
                self._fail("fitting", error)

    def _fail(self, part: str, error: Exception) -> None:
        """The page shows it, and goes on with the last model."""
        is_expected = needs_no_traceback(error)
        text = str(error) if is_expected else f"The model could not be fitted: {error!r}"
        if text != self._errors[part]:
            self._errors[part] = text
            console.print(f"Error: {text}", style="red") if is_expected else console.print_exception()

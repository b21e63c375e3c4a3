"""`dvc repro`, run for the page's Build button."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from adapt.data.folders import stamp
from adapt.evaluation.results import Results
from adapt.stages import NAMES
from adapt.workspace import dvc_lock, layout
from adapt.workspace.freshness import has_changed_answers
from adapt.workspace.root import Workspace
from serve.errors import InputError

LINES_KEPT = 12
STAGE = re.compile(r"(?:Running stage|Stage) '(\w+)'")


class Build:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._state, self._stage = "", NAMES[0]
        self._lines: deque[str] = deque(maxlen=LINES_KEPT)
        self._seen: list[str] = []
        self._failed_at: list[str] = []
        self._built: dict[str, Any] = {}

    def start(self) -> None:
        with self._lock:
            if self._state == "running":
                return
            # The stages call `acclimate`, whose environment may not be the active one.
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
            self._process = subprocess.Popen(
                [sys.executable, "-m", "dvc", "repro"],
                cwd=self._workspace.root,
                env=os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1", "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
            self._state, self._stage = "running", NAMES[0]
            self._lines.clear()
            threading.Thread(target=self._follow, args=(self._process,), daemon=True).start()

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)

    def describe(self) -> dict[str, Any]:
        """A model that was built earlier, or in a terminal, counts too."""
        stage = {"stage": self._stage, "done": NAMES.index(self._stage), "total": len(NAMES)}
        if self._state == "running" or (self._state and self._stamps(layout.DVC_LOCK) == self._failed_at):
            return {"state": self._state, "lines": list(self._lines), **stage}
        if (now := self._stamps(layout.LABELS, layout.PARAMS, layout.DVC_LOCK, layout.METRICS)) != self._seen:
            self._seen, self._built = now, self._what_is_built()
        return self._built

    def _stamps(self, *files: Path) -> list[str]:
        return [stamp(self._workspace / file) for file in files]

    def _what_is_built(self) -> dict[str, Any]:
        workspace = self._workspace
        try:
            results = Results.load(workspace / layout.METRICS)
            is_stale = (
                has_changed_answers(workspace)
                or bool(dvc_lock.changed_parameters(workspace))
                or dvc_lock.has_stale_stage(workspace)
            )
        except (OSError, ValueError, InputError):  # There has been no run, or one is under way.
            return {"state": "none"}
        return {
            "state": "built",
            "result": [*results.sentences(), *results.test_sentences()],
            "isStale": is_stale,
        }

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in filter(None, map(str.strip, process.stdout or ())):
                if (stage := STAGE.match(line)) and stage[1] in NAMES:
                    self._stage = stage[1]
                elif not line.startswith(("> ", "Updating lock", "Generating lock")):
                    self._lines.append(line)
        self._failed_at = self._stamps(layout.DVC_LOCK)
        self._state = "failed" if process.returncode else ""

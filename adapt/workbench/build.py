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

from adapt.evaluation.results import Results
from adapt.stages import NAMES
from adapt.workspace import fingerprints, layout
from adapt.workspace.root import Workspace

LINES_KEPT = 12
STAGE = re.compile(r"(?:Running stage|Stage) '(\w+)'")


class Build:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._state, self._stage, self._built_from = "none", "", ("", b"")
        self._lines: deque[str] = deque(maxlen=LINES_KEPT)
        self._result: list[str] = []

    def start(self) -> None:
        with self._lock:
            if self._state == "running":
                return
            # The stages call `acclimate`, whose environment may not be the active one.
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
            self._built_from = self._inputs()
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
            self._state, self._stage, self._result = "running", NAMES[0], []
            self._lines.clear()
            threading.Thread(target=self._follow, args=(self._process,), daemon=True).start()

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)

    def describe(self) -> dict[str, Any]:
        return {
            "state": self._state,
            "stage": self._stage,
            "done": NAMES.index(self._stage) if self._stage in NAMES else 0,
            "total": len(NAMES),
            "lines": list(self._lines),
            "result": self._result,
            "isStale": self._state == "built" and self._built_from != self._inputs(),
        }

    def _inputs(self) -> tuple[str, bytes]:
        return fingerprints.answers(self._workspace), (self._workspace / layout.PARAMS).read_bytes()

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in filter(None, map(str.strip, process.stdout or ())):
                if stage := STAGE.match(line):
                    self._stage = stage[1]
                elif not line.startswith(("> ", "Updating lock", "Generating lock")):
                    self._lines.append(line)
        if not process.returncode:
            with suppress(OSError):  # Another run has begun, and removed it.
                results = Results.load(self._workspace / layout.METRICS)
                self._result = [*results.sentences(), *results.test_sentences()]
        self._state = "failed" if process.returncode else "built"

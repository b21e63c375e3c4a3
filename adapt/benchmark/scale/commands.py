"""Running a command as a user would, and measuring it."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from serve.errors import InputError

SECONDS_BETWEEN_LOOKS = 0.1


class Cost(NamedTuple):
    seconds: float
    memory: int
    """The most bytes that the command's processes held together, mapped files included."""


def environment(folder: Path) -> dict[str, str]:
    """For the workspace `folder`, with caches of its own beside it."""
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ACCLIMATE_CACHE": str(folder.parent / "cache"),
        "DVC_SITE_CACHE_DIR": str(folder.parent / "dvc"),
        "DVC_NO_ANALYTICS": "1",
    }


def run(folder: Path, *command: object) -> Cost:
    """Run `command` in the workspace `folder`."""
    folder.mkdir(exist_ok=True)
    words, memory, start = list(map(str, command)), 0, time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(words, cwd=folder, env=environment(folder), stdout=log, stderr=log) as process:
            while process.poll() is None:
                memory = max(memory, _resident(process.pid))
                time.sleep(SECONDS_BETWEEN_LOOKS)
        if process.returncode:
            log.seek(0)
            raise InputError(f"`{' '.join(words)}` failed:\n{''.join(log.readlines()[-10:])}")
    return Cost(time.monotonic() - start, memory)


def _resident(pid: int) -> int:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        return sum(process.memory_info().rss for process in (parent, *parent.children(recursive=True)))
    return 0

"""Run the real `acclimate serve` in a workspace, on free ports."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from adapt.cli import app
from adapt.workspace import layout
from adapt.workspace.layout import RELEASE_RECORD
from serve.errors import InputError
from serve.server.preflight import check_ports
from tests.helpers.candidates import pack, write_metrics
from tests.helpers.tiny_model import write_tiny_model

ACCLIMATE = Path(sys.executable).with_name("acclimate")
PATIENCE_SECONDS = 300


@dataclass
class Running:
    process: subprocess.Popen
    workspace: Path
    port: int
    transcript: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def folder(self):
        return self.workspace / ".acclimate" / f"serve-{self.port}"

    @property
    def key(self):
        """The inference key, or None when auth is off."""
        file = self.folder / "key_file.json"
        return json.loads(file.read_text())["inference"]["key"] if file.exists() else None

    @property
    def output(self):
        """All that the command has printed so far."""
        return self.transcript.read_text()

    @property
    def curl_line(self):
        return next(line for line in self.output.splitlines() if line.startswith("curl "))

    def post(self, route, headers=None, **body):
        """POST to /predictions/<route> with the key. `body` is httpx's `content`, `json` or `files`."""
        headers = ({"Authorization": f"Bearer {self.key}"} if self.key else {}) | (headers or {})
        url = f"{self.url}/predictions/{route}"
        return httpx.post(
            url, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False, verify=False, **body
        )

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.output
            time.sleep(0.1)


@contextmanager
def serving(workspace, *options, ready=True, env=None):
    """Yield a `Running` once it is ready (or at once, if not `ready`), and stop it afterwards.

    `env` is added to this process's environment.
    """
    port = free_port()
    env = os.environ | (env or {})
    with tempfile.NamedTemporaryFile() as transcript:
        command = [ACCLIMATE, "serve", "--port", str(port), *options]
        process = subprocess.Popen(command, cwd=workspace, env=env, stdout=transcript, stderr=transcript)
        running = Running(process, Path(workspace), port, Path(transcript.name))
        try:
            if ready:
                running.wait_for(lambda: "Ctrl-C stops the server" in running.output)
            yield running
        finally:
            family = (
                [] if process.poll() is not None else psutil.Process(process.pid).children(recursive=True)
            )
            process.terminate()
            # TorchServe would idle for seconds. `assert_stops_cleanly` tests the orderly stop.
            for child in family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            try:
                process.wait(60)
            finally:
                process.kill()


def acclimate(*words):
    """Run a command in this process, and return its exit code if it sets one."""
    return app(list(map(str, words)), standalone_mode=False)


def assert_stops_cleanly(server, signal_number):
    processes = psutil.Process(server.process.pid).children(recursive=True)
    assert processes
    server.process.send_signal(signal_number)
    assert server.process.wait(60) == 0
    assert server.output.endswith("Stopped.\n") and "Traceback" not in server.output
    assert_gone(processes)


def assert_gone(processes):
    deadline = time.monotonic() + 10
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            # In a container with no init, nothing reaps a dead orphan.
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{process} is still running"
                time.sleep(0.05)


def free_port():
    """The first of three free ports, below the range that outgoing connections draw from."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        try:
            check_ports(port)
        except InputError:
            continue
        return port


def write_candidate(workspace, input="images", **options):
    """Give `workspace` a tiny candidate and no live release, so that its next server starts on this one."""
    (workspace / RELEASE_RECORD).unlink(missing_ok=True)
    return rebuild(workspace, input, **options)


def rebuild(workspace, input="images", *, version="tiny-1", **options):
    """Write a tiny candidate with its archives and metrics, as `dvc repro` would."""
    write_tiny_model(workspace / layout.MODEL, input, version=version, **options)
    pack(workspace)
    write_metrics(workspace, version)
    return workspace

"""A running server: started, seen to answer, and described to its user."""

import fcntl
import json
import shlex
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import httpx
from PIL import Image

from serve import torchserve
from serve.errors import InputError
from serve.handlers import PROVIDER_HEADER, ROUTES
from serve.metadata import Metadata
from serve.preflight import HOST
from serve.releases import Release
from serve.torchserve import KEY_FILE, LOG_FILE, Settings

START_SECONDS = 300
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    settings: Settings
    folder: Path
    """Holds its keys, its logs and `sample`."""
    sample: Path
    """A request body that `classify` accepts."""

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.settings.port}"

    def wait_until_ready(self) -> str:
        """Return the execution provider once both routes have answered. /ping is healthy too soon."""
        deadline = time.monotonic() + START_SECONDS
        # Plain HTTP on loopback: no proxy, and no certificates to load.
        with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
            while time.monotonic() < deadline:
                if cause := torchserve.worker_failure(self.folder):
                    raise InputError(f"a worker could not load the model: {cause}\n{self._see_log()}")
                if self.process.poll() is not None:
                    self._report_exit()
                if provider := self._probe(client):
                    return provider
                time.sleep(POLL_SECONDS)
        raise InputError(f"TorchServe was not ready after {START_SECONDS} seconds. {self._see_log()}")

    def wait(self) -> NoReturn:
        """Serve until interrupted. If TorchServe ends by itself, that is an error."""
        self.process.wait()
        self._report_exit()

    def curl_line(self) -> str:
        words = ["curl", f"{self.url}/predictions/classify"]
        if "http" in urllib.request.getproxies() or "all" in urllib.request.getproxies():
            words += ["--noproxy", HOST]
        for name, value in self._sample_headers().items():
            words += ["-H", f"{name}: {value}"]
        return shlex.join([*words, "--data-binary", f"@{self.sample}"])

    def _probe(self, client: httpx.Client) -> str | None:
        try:
            # A prediction would hang while its model has no worker, so ask about the workers first.
            if not all(self._has_worker(client, route) for route in ROUTES):
                return None
            headers = self._sample_headers()
            bodies = {"query": b'{"items": []}', "classify": self.sample.read_bytes()}
            answers = [
                client.post(f"{self.url}/predictions/{route}", content=body, headers=headers)
                for route, body in bodies.items()
            ]
        except (httpx.TransportError, FileNotFoundError, json.JSONDecodeError):
            return None  # Not listening yet, or the key file is not written yet.
        for answer in answers:
            if answer.is_error:
                raise InputError(f"the model failed on a sample: {answer.text.strip()}\n{self._see_log()}")
        return str(answers[0].headers[PROVIDER_HEADER])

    def _has_worker(self, client: httpx.Client, route: str) -> bool:
        url = f"http://{HOST}:{self.settings.port + 1}/models/{route}"
        answer = client.get(url, headers=self._authorization("management"))
        return answer.is_success and any(one["status"] == "READY" for one in answer.json()[0]["workers"])

    def _sample_headers(self) -> dict[str, str]:
        content_type = "application/json" if self.sample.suffix == ".json" else "application/octet-stream"
        return self._authorization("inference") | {"Content-Type": content_type}

    def _authorization(self, role: str) -> dict[str, str]:
        if not self.settings.auth:
            return {}
        return {"Authorization": f"Bearer {json.loads((self.folder / KEY_FILE).read_bytes())[role]['key']}"}

    def _report_exit(self) -> NoReturn:
        raise InputError(
            f"TorchServe stopped by itself: {torchserve.last_words(self.folder)}\n{self._see_log()}"
        )

    def _see_log(self) -> str:
        return f"The details are in {self.folder / LOG_FILE}"


@contextmanager
def start(release: Release, settings: Settings, state: Path) -> Iterator[Server]:
    """A server that is starting, and that stops when the block ends. Its files go in `state/serve-<port>`."""
    folder = state.resolve() / f"serve-{settings.port}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Whatever the workspace's own .gitignore says, keys stay out of git.
    (folder / ".gitignore").write_text("*\n")
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another `acclimate serve` has port {settings.port}; stop it or choose another --port"
            ) from None
        sample = _write_sample(release.metadata, folder)
        with torchserve.launched(release, settings, folder) as process:
            yield Server(process, settings, folder, sample)


def _write_sample(metadata: Metadata, folder: Path) -> Path:
    if metadata.input == "images":
        sample = folder / "sample.png"
        Image.radial_gradient("L").save(sample)
    else:
        sample = folder / "sample.json"
        sample.write_text(json.dumps({"features": [1.0] * metadata.input_size}))
    return sample

"""A running server: started, seen to answer, and described to its user."""

import shlex
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from serve.errors import InputError
from serve.handlers import ROUTES
from serve.releases.store import Release
from serve.server import torchserve
from serve.server.files import Settings, claimed, key_headers
from serve.server.management import POLL_SECONDS, Management, NotAnswering, sample_body
from serve.server.tuning import START_SECONDS


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    settings: Settings
    folder: Path
    """Holds its keys, its logs and `sample`."""
    sample: Path
    """A request body that `classify` accepts."""
    release: Release
    """The one that it starts with."""
    management: Management

    @property
    def url(self) -> str:
        return self.settings.url

    def wait_until_ready(self) -> str:
        """Return the execution provider once both routes have answered. /ping is healthy too soon."""
        management, deadline = self.management, time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            if cause := torchserve.worker_failure(self.folder):
                raise InputError(f"a worker could not load the model: {cause}\n{management.see_log}")
            if self.process.poll() is not None:
                self._report_exit()
            with suppress(NotAnswering):
                slots = [management.serving(route) for route in ROUTES]
                # A prediction would hang while its model has no worker, so ask about the workers first.
                if all(map(management.is_ready, slots)):
                    providers = [management.try_out(slot, self.release.metadata) for slot in slots]
                    return providers[0]
            time.sleep(POLL_SECONDS)
        raise InputError(f"TorchServe was not ready after {START_SECONDS} seconds. {management.see_log}")

    def wait(self) -> NoReturn:
        """Serve until interrupted. If TorchServe ends by itself, that is an error."""
        self.process.wait()
        self._report_exit()

    def curl_line(self) -> str:
        words = ["curl", f"{self.url}/predictions/classify"]
        if "http" in urllib.request.getproxies() or "all" in urllib.request.getproxies():
            words += ["--noproxy", self.settings.reachable_host]
        for name, value in key_headers(self.folder).items():
            words += ["-H", f"{name}: {value}"]
        return shlex.join([*words, "--globoff", "-T", str(self.sample)])

    def _report_exit(self) -> NoReturn:
        cause = torchserve.last_console_line(self.folder)
        raise InputError(f"TorchServe stopped by itself: {cause}\n{self.management.see_log}")


@contextmanager
def start(release: Release, settings: Settings, state: Path) -> Iterator[Server]:
    """A server that is starting, and that stops when the block ends. Its files go in `state/serve-<port>`."""
    with claimed(state, settings) as folder:
        sample = folder / ("sample.png" if release.metadata.input == "images" else "sample.json")
        sample.write_bytes(sample_body(release.metadata))
        with torchserve.launched(release, settings, folder) as process:
            yield Server(process, settings, folder, sample, release, Management(folder))

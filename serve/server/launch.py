"""A running server: started, seen to answer, and described to its user."""

import shlex
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from serve.errors import InputError
from serve.handlers import ROUTES
from serve.inference.metadata import Metadata
from serve.inference.sample import sample_body
from serve.releases.store import Release
from serve.server import torchserve
from serve.server.files import Settings, claimed, key_headers
from serve.server.management import POLL_SECONDS, Management, NotAnswering
from serve.server.tuning import START_SECONDS


class Server(Management):
    """One that this process has started, with a release that `metadata` describes."""

    def __init__(self, folder: Path, process: subprocess.Popen[bytes], metadata: Metadata) -> None:
        super().__init__(folder)
        self._process, self._metadata = process, metadata

    def wait_until_ready(self) -> str:
        """Return the execution provider once both routes have answered. /ping is healthy too soon."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            if cause := torchserve.worker_failure(self.folder):
                raise InputError(f"a worker could not load the model: {cause}\n{self.see_log}")
            if self._process.poll() is not None:
                self.wait()
            with suppress(NotAnswering):
                slots = [self.serving(route) for route in ROUTES]
                # A prediction would hang while its model has no worker, so ask about the workers first.
                if all(map(self.is_ready, slots)):
                    providers = [self.try_out(slot, self._metadata) for slot in slots]
                    return providers[0]
            time.sleep(POLL_SECONDS)
        raise InputError(f"TorchServe was not ready after {START_SECONDS} seconds. {self.see_log}")

    def wait(self) -> NoReturn:
        """Serve until interrupted. If TorchServe ends by itself, that is an error."""
        self._process.wait()
        cause = torchserve.last_console_line(self.folder)
        raise InputError(f"TorchServe stopped by itself: {cause}\n{self.see_log}")

    def curl_line(self) -> str:
        """A request to try, whose body this writes into the server's folder."""
        sample = self.folder / ("sample.png" if self._metadata.input == "images" else "sample.json")
        sample.write_bytes(sample_body(self._metadata))
        words = ["curl", f"{self.settings.url}/predictions/classify"]
        if urllib.request.getproxies().keys() & {"http", "all"}:
            words += ["--noproxy", self.settings.reachable_host]
        for name, value in key_headers(self.folder).items():
            words += ["-H", f"{name}: {value}"]
        return shlex.join([*words, "--globoff", "-T", str(sample)])


@contextmanager
def start(release: Release, settings: Settings, state: Path) -> Iterator[Server]:
    """A server that is starting, and that stops when the block ends. Its files go in `state/serve-<port>`."""
    with claimed(state, settings) as folder, torchserve.launched(release, settings, folder) as process:
        yield Server(folder, process, release.metadata)

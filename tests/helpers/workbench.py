"""The real `acclimate label`, on a small workspace."""

import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from adapt.data.labels import read_labels
from adapt.workspace import layout
from tests.helpers.servers import ACCLIMATE, PATIENCE_SECONDS, free_port


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS / 3
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@dataclass
class Workbench:
    root: Path
    port: int = 0
    client = httpx.Client(trust_env=False, timeout=PATIENCE_SECONDS)

    def start(self):
        self.port = self.port or free_port()
        command = [ACCLIMATE, "label", "--no-browser", "--port", str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.root, stdout=subprocess.PIPE, stderr=log, text=True
            )
        with self.process.stdout as output:
            self.url = output.readline().strip()
        assert self.url, self.log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    @property
    def log(self):
        return self.root.with_name("workbench.log")

    def get(self, route, **query):
        return self.client.get(self.url + route, params=query).raise_for_status().json()

    def answer(self, picture, label, kind="query", **more):
        revision = {"sha256": picture["sha256"], "label": label, "kind": kind, **more}
        return (
            self.client.post(self.url + "answers", json={"revisions": [revision]})
            .raise_for_status()
            .json()[0]
        )

    def settled(self):
        """The state, once the model knows every picture, class and answer."""

        def state():
            now = self.get("state")
            assert not now["error"] or "model" in now, now["error"]
            is_current = now.get("isFitted") and now["answers"] == len(self.labels) and not now["error"]
            return is_current and now["pool"]["isComplete"] and now

        return eventually(state)

    @property
    def labels(self):
        """labels.csv, by id."""
        return {label.id: label for label in read_labels(self.root / layout.LABELS)}

    @property
    def said(self):
        return {name: label.label for name, label in self.labels.items()}

"""Each route has two slots, which TorchServe knows as two versions of one model. One serves and one waits.

A release is unpacked into the waiting slot, so nothing is ever registered while the server runs, and
TorchServe's model API, which runs the code in any folder that it is given, stays off.
"""

import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from serve.releases.store import PACKED_FILES, Release

FIRST, SECOND = SLOTS = ("blue", "green")
SETTINGS_FILE = "workers.yaml"
CONTENTS_FILE = "contents.json"
LOAD_ERROR_FILE = "load_error.txt"


class Contents(BaseModel, protected_namespaces=()):
    release: str
    model_version: str


@dataclass(frozen=True)
class Slot:
    store: Path
    route: str
    name: str

    @property
    def folder(self) -> Path:
        return self.store / f"{self.route}-{self.name}"

    @property
    def other(self) -> "Slot":
        return Slot(self.store, self.route, SECOND if self.name == FIRST else FIRST)

    @property
    def worker_settings(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / SETTINGS_FILE).read_bytes()))

    @property
    def contents(self) -> Contents:
        return Contents.model_validate_json((self.folder / CONTENTS_FILE).read_bytes())

    @property
    def load_error(self) -> str | None:
        """What a worker raised as it loaded this slot's release."""
        file = self.folder / LOAD_ERROR_FILE
        return file.read_text() if file.exists() else None

    def create(self, worker_settings: dict[str, int]) -> None:
        """An empty slot, laid out as an unpacked archive is."""
        model = {
            "modelName": self.route,
            "modelVersion": self.name,
            "handler": "serve.server.slot_handler",
            "configFile": SETTINGS_FILE,
        }
        (self.folder / "MAR-INF").mkdir(parents=True)
        (self.folder / "MAR-INF/MANIFEST.json").write_text(json.dumps({"runtime": "python", "model": model}))
        (self.folder / SETTINGS_FILE).write_text(json.dumps(worker_settings))

    def fill(self, release: Release) -> None:
        """Only while the slot has no workers, since a worker that restarts reads these files again."""
        shutil.rmtree(self.folder / "__pycache__", ignore_errors=True)
        (self.folder / LOAD_ERROR_FILE).unlink(missing_ok=True)
        with zipfile.ZipFile(release.archive(self.route)) as archive:
            archive.extractall(self.folder, PACKED_FILES)
        contents = Contents(release=release.name, model_version=release.metadata.model_version)
        (self.folder / CONTENTS_FILE).write_text(contents.model_dump_json())

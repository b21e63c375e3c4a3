"""Small workspaces, run by real DVC or, where only the stages' results matter, in this process."""

import contextlib
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from adapt.cli import app
from adapt.config.params import load_params
from adapt.stages import STAGES
from adapt.workspace import layout
from serve.inference.model import Model
from tests.helpers.synthetic import clusters

BIN = Path(sys.executable).parent
NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox"])


@dataclass
class Project:
    root: Path

    def shell(self, *command, check=True):
        """What the command printed."""
        identity = {
            f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        }
        env = os.environ | identity | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        result = subprocess.run(
            command, cwd=self.root, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert (result.returncode == 0) == check, result.stdout
        return result.stdout

    def repro(self):
        """The stages that real DVC ran."""
        return re.findall(r"Running stage '(\w+)'", self.shell("dvc", "repro"))

    def build(self, start="fingerprint", stop="evaluate"):
        names = list(STAGES)
        with contextlib.chdir(self.root):
            for name in names[names.index(start) : names.index(stop) + 1]:
                if name == "adapt":  # As DVC clears a stage's outputs.
                    shutil.rmtree(layout.ADAPTED, ignore_errors=True)
                STAGES[name](load_params(layout.PARAMS))
        return self

    def set(self, key, value):
        yaml = YAML()
        document = yaml.load(self.root / layout.PARAMS)
        section, name = key.split(".")
        document[section][name] = value
        yaml.dump(document, self.root / layout.PARAMS)
        return self

    def rows(self, path):
        with (self.root / path).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def answer(self, rows):
        """Add `rows`, which are dicts, to labels.csv."""
        with (self.root / layout.LABELS).open("a", encoding="utf-8", newline="") as file:
            columns = ("id", "label", "round", "kind", "sha256")
            csv.DictWriter(file, columns, extrasaction="ignore").writerows(rows)
        return self

    @property
    def metrics(self):
        return json.loads((self.root / layout.METRICS).read_text())

    @property
    def model(self):
        return Model(self.root / layout.MODEL, "cpu")

    @property
    def version(self):
        """A hash of the graph and its weights."""
        return self.model.metadata.model_version


def init(folder, *options):
    """With no audit, unless `options` ask for one."""
    app(["init", str(folder), "--set=query.audit=0", *map(str, options)], standalone_mode=False)
    return Project(folder)


@dataclass
class FeatureFiles:
    source: Path
    target: Path
    truth: Path
    labels: dict
    features: np.ndarray

    def options(self, truth=True):
        paths = ["--source", self.source, "--target", self.target, *(["--truth", self.truth] * truth)]
        return [*paths, "--set", "source_training.epochs=6"]

    def answer(self, name):
        return self.labels[name] if self.labels[name] in NAMES[:4] else "unknown"


def feature_files(folder, *, unknown=2, target_size=None, per_class=30):
    """Four known classes, and a shifted target."""
    folder.mkdir(parents=True, exist_ok=True)
    source, labels, target, truth = clusters(known=4, unknown=unknown, per_class=per_class, shift=0.7)
    if target_size:
        target = (target @ np.random.default_rng(0).normal(size=(24, target_size))).astype(np.float32)
    ids = [f"t{row}" for row in range(len(target))]
    np.savez(folder / "source.npz", features=source, labels=NAMES[labels])
    np.savez(folder / "target.npz", features=target, ids=ids)
    by_id = dict(zip(ids, NAMES[truth].tolist(), strict=True))
    write_truth(folder / "truth.csv", by_id)
    return FeatureFiles(folder / "source.npz", folder / "target.npz", folder / "truth.csv", by_id, target)


def write_truth(path, labels):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *labels.items()])

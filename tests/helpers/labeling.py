"""A workspace in the middle of its rounds, made from files, and the commands that a person types in it."""

import csv
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import httpx
import pytest

from adapt.data.labels import read_labels, write_labels
from adapt.evaluation.results import Results
from adapt.labeling.pool import Pool
from adapt.query.budget import Budget
from adapt.workspace import layout
from adapt.workspace.batch_file import check_answers, save_batch
from adapt.workspace.creation import render_params
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import Request, RunRecord
from serve.errors import InputError
from tests.helpers.files import write, write_images
from tests.helpers.servers import ACCLIMATE, PATIENCE_SECONDS, acclimate, free_port

CLASSES = ['$5 <b> & "co"', "007", "=sum", "NA", "mug", "猫"]
IDS = ["a.png", "shelf/b.png", "shelf/café, 1.png", "=c.png", "d.png", "x/e.png", "y/e.png"]


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def answers():
    return [(label.id, label.label, label.round, label.kind) for label in read_labels(layout.LABELS)]


def import_text(text, *options, name="answers.csv"):
    acclimate("labels", "import", write(Path(name), text), *options)


def refused(text, *options):
    """The message with which an import fails, having checked that labels.csv is as it was."""
    before = layout.LABELS.read_bytes()
    with pytest.raises(InputError) as refusal:
        import_text(text, *options)
    assert layout.LABELS.read_bytes() == before
    return str(refusal.value)


def swap(name, other):
    """Swap two of the target's files."""
    first, second = Path("new", name), Path("new", other)
    contents = first.read_bytes()
    write(first, second.read_bytes())
    write(second, contents)


def set_params(**changes):
    values = {"data.source": "old", "data.target": "new"}
    values |= {key.replace("__", "."): value for key, value in changes.items()}
    write(layout.PARAMS, _params_text(json.dumps(values)))


@cache
def _params_text(values):
    return render_params(json.loads(values))[0]


def make_workspace():
    """In the current folder, before any `dvc repro`."""
    write_images(Path("old"), *(f"{name}/1.png" for name in CLASSES))
    write_images(Path("new"), *IDS)
    set_params()
    write_labels(layout.LABELS, [])


def digest(name):
    target = Workspace().manifest("target")
    return target.digests[target.ids.index(name)]


def repro(ask=(), *, round=1, audit=(), budget=6, simulated=(), **figures):
    """Leave the files that `dvc repro` would, with no training: labels.csv fitted, and `ask` as the batch."""
    layout.TO_LABEL.unlink(missing_ok=True)
    check_answers(Workspace())
    Workspace().write_inputs(Workspace().read_inputs())
    pool = Pool.load(Workspace())
    fitted = [replace(label, sha256=sha256) for sha256, label in pool.labels().items()]
    scores = {"guess": "mug", "confidence": 0.6, "known_score": 0.7, "query_score": 0.8}
    batch = [
        Request(
            id=name, sha256=digest(name), round=round, kind="audit" if name in audit else "query", **scores
        )
        for name in ask
    ]
    record = RunRecord(
        classes=Workspace().classes(),
        method="auto",
        simulated=bool(simulated),
        budget=Budget(budget, 2),
        answers=[*fitted, *simulated],
        batch=batch,
    )
    write(layout.RUN, record.model_dump_json())
    save_batch(Workspace(), batch, record.classes)
    results = Results(
        model_version="v1", labels=len(record.answers), threshold=0.5, called_unknown=25, **figures
    )
    write(layout.METRICS, results.model_dump_json())
    for file in (layout.MODEL, layout.REPORT, layout.LABELING_PAGE, *layout.ARCHIVES):
        write(file, b"")


def fill_batch(*labels):
    """Type `labels` into the first rows of to_label.csv, later than labels.csv was written."""
    table = rows(layout.TO_LABEL)
    for row, label in zip(table, labels, strict=False):
        row["label"] = label
    with layout.TO_LABEL.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(table)
    earlier = layout.LABELS.stat().st_mtime - 10
    os.utime(layout.LABELS, (earlier, earlier))


@dataclass
class Gateway:
    url: str
    key: str
    log: Path

    def request(self, method, path, headers=None, **body):
        headers = {"Authorization": f"Bearer {self.key}"} if headers is None else headers
        url = self.url + path
        return httpx.request(method, url, headers=headers, timeout=120, trust_env=False, verify=False, **body)


@contextmanager
def gateway(workspace, server_port, **variables):
    """The real `acclimate gateway`, with `variables` in place of the user's own settings."""
    port = free_port()
    log = workspace / f"gateway-{port}.log"
    inherited = {
        name: value for name, value in os.environ.items() if not re.match("LABEL_STUDIO|ACCLIMATE_KEY", name)
    }
    command = [ACCLIMATE, "gateway", "--port", str(port), "--server-port", str(server_port)]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=workspace, env=inherited | variables, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "Ctrl-C" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        key = variables.get("ACCLIMATE_KEY") or (workspace / ".acclimate/gateway/key").read_text().strip()
        yield Gateway(f"http://127.0.0.1:{port}", key, log)
    finally:
        process.terminate()
        process.wait(60)

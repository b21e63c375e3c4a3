"""The baseline: the backbone in PyTorch eager, behind TorchServe's own `image_classifier` handler."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from adapt.benchmark.serving import stock_model
from adapt.benchmark.serving.servers import START_SECONDS, Served, launched
from adapt.models.backbones import Backbone
from serve.server.preflight import HOST
from serve.utils.cores import usable_cores

NAME = "stock"
VERSION = "1"
BATCH_DELAY_MS = 1


class Tuning(NamedTuple):
    workers: int
    threads: int
    """Of each worker."""
    batch: int


def tunings() -> list[Tuning]:
    """One worker that batches on all cores; and the cores shared among several, batching or not."""
    cores = usable_cores()
    workers = min(cores, 8)
    return sorted({Tuning(1, cores, 8), *(Tuning(workers, cores // workers, batch) for batch in (1, 8))})


def write_archive(backbone: Backbone, folder: Path) -> None:
    backbone.save(folder / "backbone")
    command = [
        *(sys.executable, "-Wignore", "-m", "model_archiver.model_packaging"),
        f"--model-name={NAME}",
        f"--version={VERSION}",
        f"--model-file={stock_model.__file__}",
        "--extra-files=backbone",
        "--handler=image_classifier",
        "--archive-format=zip-store",
    ]
    # The archiver works in $TMPDIR/<model name>, and first deletes whatever is there.
    subprocess.run(command, cwd=folder, env=os.environ | {"TMPDIR": str(folder)}, check=True)


@contextmanager
def stock_server(store: Path, tuning: Tuning, port: int) -> Iterator[Served]:
    """Its logging and its JVM are as TorchServe ships them."""
    model = {
        "minWorkers": tuning.workers,
        "maxWorkers": tuning.workers,
        "batchSize": tuning.batch,
        "maxBatchDelay": BATCH_DELAY_MS,
    }
    properties = {
        "inference_address": f"http://{HOST}:{port}",
        "management_address": f"http://{HOST}:{port + 1}",
        "metrics_address": f"http://{HOST}:{port + 2}",
        "grpc_inference_address": HOST,
        "grpc_management_address": HOST,
        "grpc_inference_port": 0,
        "grpc_management_port": 0,
        "models": json.dumps({NAME: {VERSION: model}}),
        "default_startup_timeout": START_SECONDS,
        "number_of_gpu": 0,
        "disable_system_metrics": "true",
    }

    def has_its_workers(_: str) -> bool:
        try:
            answer = httpx.get(f"http://{HOST}:{port + 1}/models/{NAME}", trust_env=False, verify=False)
        except httpx.TransportError:
            return False
        workers = answer.json()[0]["workers"] if answer.is_success else []
        return sum(worker["status"] == "READY" for worker in workers) == tuning.workers

    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "config.properties")
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        command = [
            *(sys.executable, "-m", "serve.server.supervisor"),
            *("--start", "--foreground", "--no-config-snapshots", "--disable-token-auth"),
            *(f"--ts-config={config}", f"--model-store={store}", "--models", f"{NAME}.mar"),
        ]
        variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(tuning.threads))
        variables |= {"TEMP": scratch, "TMPDIR": scratch}
        tied = {"stdin": subprocess.PIPE, "start_new_session": True}  # Closing the pipe ends the server.
        with launched(command, Path(scratch), has_its_workers, variables, **tied) as started:
            yield Served(f"http://{HOST}:{port}/predictions/{NAME}", *started)

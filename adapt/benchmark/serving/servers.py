"""Our server, and the baseline: the backbone in eager PyTorch behind TorchServe's `image_classifier`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from adapt.benchmark.serving import stock_model
from adapt.benchmark.serving.load import Served
from adapt.models.backbones import Backbone
from serve.errors import InputError
from serve.server.files import CONSOLE_FILE, Settings
from serve.server.management import POLL_SECONDS, ready_workers
from serve.server.torchserve import basic_properties, supervised
from serve.server.tuning import START_SECONDS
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
    settings, start = Settings(port), time.perf_counter()
    model = {
        "minWorkers": tuning.workers,
        "maxWorkers": tuning.workers,
        "batchSize": tuning.batch,
        "maxBatchDelay": BATCH_DELAY_MS,
    }
    config = {"models": json.dumps({NAME: {VERSION: model}}), "default_startup_timeout": START_SECONDS}
    options = ["--disable-token-auth", f"--model-store={store}", "--models", f"{NAME}.mar"]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(tuning.threads))
    with supervised(store, store, basic_properties(settings) | config, options, threads) as process:
        while _ready_workers(settings) < tuning.workers:
            output = (store / CONSOLE_FILE).read_text("utf-8", errors="replace")
            failed = process.poll() is not None or "Traceback" in output
            if failed or time.perf_counter() - start > START_SECONDS:
                raise InputError(f"the stock server did not start. Its output ends:\n{output[-3000:]}")
            time.sleep(POLL_SECONDS)
        yield _served(settings, NAME, process.pid, start)


@contextmanager
def our_server(workspace: Path, port: int) -> Iterator[Served]:
    command = [sys.executable, "-c", "from adapt.cli import main; main()"]
    command += ["serve", f"--port={port}", "--no-auth", "--device=cpu"]
    start, output = time.perf_counter(), ""
    with subprocess.Popen(command, cwd=workspace, stderr=subprocess.PIPE, text=True) as process:
        try:
            while "Ready at" not in output:
                if not (line := process.stderr and process.stderr.readline()):
                    raise InputError(f"our server did not start:\n{output}")
                output += line
            yield _served(Settings(port), "classify", process.pid, start)
        finally:
            process.terminate()
            process.communicate()


def _served(settings: Settings, route: str, pid: int, start: float) -> Served:
    return Served(f"{settings.url}/predictions/{route}", psutil.Process(pid), time.perf_counter() - start)


def _ready_workers(settings: Settings) -> int:
    with suppress(httpx.HTTPError):
        answer = httpx.get(f"{settings.management_url}/models/{NAME}", trust_env=False, verify=False)
        return len(ready_workers(answer.raise_for_status().json()[0]))
    return 0

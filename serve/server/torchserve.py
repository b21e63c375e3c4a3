"""TorchServe as a child process: its settings, its start and stop, and what its logs say went wrong."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from serve.handlers import CAPTURE_VARIABLE, DEVICE_VARIABLE, ROUTES
from serve.releases.store import Release
from serve.server.files import CONSOLE_FILE, KEY_FILE, LOG_FILE, STORE, Settings
from serve.server.preflight import HOST
from serve.server.slots import FIRST, SLOTS, Slot
from serve.server.tuning import FRONTEND_PROPERTIES, worker_settings

KEY_LIFE_MINUTES = 100 * 365 * 24 * 60
STOP_SECONDS = 10
NO_MESSAGE = "it died without a message, perhaps for lack of memory"
LONGEST_TEMP_PATH = 60
"""The workers' sockets go in the temporary folder, and a socket's whole path has about 100 bytes."""


@contextmanager
def launched(release: Release, settings: Settings, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """TorchServe, starting up in `folder`. Nothing of it outlives the block but its logs."""
    for stale in (KEY_FILE, LOG_FILE, STORE):
        (folder / stale).unlink(missing_ok=True)
    with _temporary_folder() as scratch:
        (folder / STORE).symlink_to(store := scratch / STORE)
        for route in ROUTES:
            for name in SLOTS:
                Slot(store, route, name).create(worker_settings(route, settings.device))
            Slot(store, route, FIRST).fill(release)
        # A worker imports PyTorch only to ask whether a reply is a tensor. That takes seconds and 500 MB.
        (scratch / "torch.py").write_text("class Tensor: ...\n")
        # The launcher turns this path into a URL without quoting it, and the package's path may need quoting.
        log_config = shutil.copy(Path(__file__).with_name("log4j2.xml"), scratch)
        options = [f"--log-config={log_config}", f"--model-store={store}"]
        options += [] if settings.auth else ["--disable-token-auth"]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")])),
            "LC_ALL": "C.UTF-8",  # Under an ASCII locale, Java cannot open a path with an accent in it.
            DEVICE_VARIABLE: settings.device,
            CAPTURE_VARIABLE: settings.capture,
        }
        try:
            with supervised(folder, scratch, properties(settings, store), options, variables) as process:
                yield process
        finally:
            for stale in (KEY_FILE, STORE):
                (folder / stale).unlink(missing_ok=True)


@contextmanager
def supervised(
    folder: Path, scratch: Path, config: dict[str, object], options: list[str], variables: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Any TorchServe, until the block or this process ends. `config` is its config.properties."""
    (file := scratch / "config.properties").write_text("".join(f"{key}={config[key]}\n" for key in config))
    command = [sys.executable, "-u", "-m", "serve.server.supervisor", "--start", "--foreground"]
    # A TS_ variable left by another TorchServe could override the settings, or turn auth off.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TS_")}
    with (
        (folder / CONSOLE_FILE).open("wb") as console,
        subprocess.Popen(
            [*command, "--no-config-snapshots", f"--ts-config={file}", *options],
            cwd=folder,
            env=inherited | {"TEMP": str(scratch), "TMPDIR": str(scratch)} | variables,
            stdin=subprocess.PIPE,
            stdout=console,
            stderr=console,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """systemd deletes old temporary files unless their folder itself is locked, which filelock cannot do."""
    parent = "/tmp" if len(os.fsencode(tempfile.gettempdir())) > LONGEST_TEMP_PATH else None
    with tempfile.TemporaryDirectory(prefix="acclimate-", dir=parent) as name:
        descriptor = os.open(name, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield Path(name)
        finally:
            os.close(descriptor)


def worker_failure(folder: Path) -> str | None:
    """Why a worker could not load at the server's start, once the log shows that one could not."""
    log = _read(folder / LOG_FILE)
    if not re.search(r"Load model failed|Backend worker error|Error while registering model", log):
        return None
    raised = (Slot(folder / STORE, route, FIRST).load_error for route in ROUTES)
    # The first error in the log is the cause. TorchServe follows it with misleading ones of its own.
    in_worker = re.findall(r"MODEL_LOG - [\w.]*(?:Error|Exception): (.+)", log)
    return next(filter(None, [*raised, *in_worker, *re.findall("Exception: (.+)", log)]), NO_MESSAGE)


def last_console_line(folder: Path) -> str:
    """The JVM's last line of output that is not a stack frame."""
    lines = [line for line in _read(folder / CONSOLE_FILE).splitlines() if line[:1].strip()]
    return lines[-1] if lines else "it left no message"


def _read(log: Path) -> str:
    return log.read_text("utf-8", errors="replace") if log.exists() else ""


def properties(settings: Settings, store: Path) -> dict[str, object]:
    """The lines of config.properties."""
    models = {route: {name: _registration(Slot(store, route, name)) for name in SLOTS} for route in ROUTES}
    return {
        **FRONTEND_PROPERTIES,
        **basic_properties(settings),
        # Only a snapshot can register a version with no workers.
        "model_snapshot": json.dumps({"name": "slots", "modelCount": len(models), "models": models}),
        "token_expiration_min": KEY_LIFE_MINUTES,
        "allowed_urls": "(?!)",  # Matches nothing: models come from the store alone.
    }


def basic_properties(settings: Settings) -> dict[str, object]:
    """Those without which no TorchServe should start."""
    return {
        "inference_address": f"http://{settings.host}:{settings.port}",
        "management_address": settings.management_url,
        "metrics_address": settings.metrics_url,
        # gRPC cannot be turned off. It takes any free ports, so that it never clashes.
        "grpc_inference_address": HOST,
        "grpc_management_address": HOST,
        "grpc_inference_port": 0,
        "grpc_management_port": 0,
        # The handlers choose their device. TorchServe's GPU probes need a package that it does not declare.
        "number_of_gpu": 0,
        "disable_system_metrics": "true",
    }


def _registration(slot: Slot) -> dict[str, object]:
    # A snapshot must state a delay, even for batches of one.
    entry = {"marName": slot.folder.name, "maxBatchDelay": 1, **slot.worker_settings}
    idle = {} if slot.name == FIRST else {"minWorkers": 0, "maxWorkers": 0}
    return entry | idle | {"defaultVersion": slot.name == FIRST}

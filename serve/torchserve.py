"""TorchServe as a child process: its settings, its start and stop, and what its logs say went wrong."""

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
from dataclasses import dataclass
from pathlib import Path

from serve.handlers import DEVICE_VARIABLE, ROUTES
from serve.preflight import HOST
from serve.releases import Release
from serve.runtime import Device
from serve.tuning import frontend_properties, worker_settings

KEY_FILE = "key_file.json"
LOG_FILE = "torchserve.log"
CONSOLE_FILE = "console.log"

KEY_LIFE_MINUTES = 100 * 365 * 24 * 60
STOP_SECONDS = 10
LONGEST_TEMP_PATH = 60
"""The workers' sockets go in the temporary folder, and a socket's whole path has about 100 bytes."""


@dataclass(frozen=True)
class Settings:
    port: int = 8080
    auth: bool = True
    device: Device = "auto"


@contextmanager
def launched(release: Release, settings: Settings, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """TorchServe, starting up in `folder`. Nothing of it outlives the block but its logs."""
    for stale in (KEY_FILE, LOG_FILE):
        (folder / stale).unlink(missing_ok=True)
    parent = "/tmp" if len(os.fsencode(tempfile.gettempdir())) > LONGEST_TEMP_PATH else None
    with tempfile.TemporaryDirectory(prefix="acclimate-", dir=parent) as scratch:
        with (folder / CONSOLE_FILE).open("wb") as console:
            process = subprocess.Popen(
                _prepare(release, settings, Path(scratch)),
                cwd=folder,
                env=_environment(settings.device, scratch),
                stdin=subprocess.PIPE,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
        with process:
            try:
                yield process
            finally:
                _stop(process)
                (folder / KEY_FILE).unlink(missing_ok=True)


def worker_failure(folder: Path) -> str | None:
    """Why a worker could not load, once the log shows that one could not."""
    log = _read(folder / LOG_FILE)
    if not re.search(r"Load model failed|Backend worker error|Failed to load model", log):
        return None
    # The first error is the cause. TorchServe follows it with misleading ones of its own.
    cause = re.search(r"MODEL_LOG - [\w.]*(?:Error|Exception): (.+)", log) or re.search(
        r"Exception: (.+)", log
    )
    return cause[1] if cause else "it died without a message, perhaps for lack of memory"


def last_words(folder: Path) -> str:
    """What the JVM said last on its console, stack frames aside."""
    lines = [line for line in _read(folder / CONSOLE_FILE).splitlines() if line[:1].strip()]
    return lines[-1] if lines else "it left no message"


def _read(log: Path) -> str:
    return log.read_text("utf-8", errors="replace") if log.exists() else ""


def _prepare(release: Release, settings: Settings, scratch: Path) -> list[str]:
    """Write the model store and the settings into `scratch`, and return the command."""
    store = scratch / "store"
    store.mkdir()
    for route in ROUTES:
        (store / f"{route}.mar").symlink_to(release.archive(route).resolve())
    config = scratch / "config.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in _properties(release, settings).items()))
    # The launcher turns this path into a URL without quoting it, and the package's path may need quoting.
    log_config = shutil.copy(Path(__file__).with_name("log4j2.xml"), scratch)
    return [
        *(sys.executable, "-m", "serve.leash", "--start", "--foreground", "--no-config-snapshots"),
        f"--ts-config={config}",
        f"--log-config={log_config}",
        f"--model-store={store}",
        *([] if settings.auth else ["--disable-token-auth"]),
        *("--models", *(f"{route}.mar" for route in ROUTES)),
    ]


def _properties(release: Release, settings: Settings) -> dict[str, object]:
    version = release.metadata.model_version
    models = {route: {version: worker_settings(route, settings.device)} for route in ROUTES}
    return frontend_properties() | {
        "inference_address": f"http://{HOST}:{settings.port}",
        "management_address": f"http://{HOST}:{settings.port + 1}",
        "metrics_address": f"http://{HOST}:{settings.port + 2}",
        # gRPC cannot be turned off. It takes any free ports, so that it never clashes.
        "grpc_inference_address": HOST,
        "grpc_management_address": HOST,
        "grpc_inference_port": 0,
        "grpc_management_port": 0,
        "models": json.dumps(models),
        "default_workers_per_model": 1,
        "token_expiration_min": KEY_LIFE_MINUTES,
        "allowed_urls": "(?!)",  # Matches nothing: models come from the store alone.
        # The handlers choose their device. TorchServe's GPU probes need a package that it does not declare.
        "number_of_gpu": 0,
        "disable_system_metrics": "true",
    }


def _environment(device: Device, scratch: str) -> dict[str, str]:
    # A TS_ variable left by another TorchServe could override the settings, or turn auth off.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TS_")}
    # Java cannot open a path with an accent in it under an ASCII locale.
    return inherited | {"TEMP": scratch, "TMPDIR": scratch, "LC_ALL": "C.UTF-8", DEVICE_VARIABLE: device}


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)

"""TorchServe archives. Each holds the model and one import, so it runs the handlers that are installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from adapt.utils.model_file import read_metadata
from serve.errors import InputError
from serve.handlers import MODEL_FILE, ROUTES
from serve.utils import files


def build_archives(model: Path, folder: Path) -> list[Path]:
    """Write classify.mar and query.mar into `folder`, versioned as the model is."""
    version = read_metadata(model).model_version
    with files.scratch(folder.resolve()) as scratch:
        shutil.copyfile(model, scratch / MODEL_FILE)
        return [_pack(route, version, scratch).replace(folder / f"{route}.mar") for route in ROUTES]


def _pack(route: str, version: str, scratch: Path) -> Path:
    (scratch / "handler.py").write_text(f"from serve.handlers.{route} import handle\n")
    command = [
        *(sys.executable, "-m", "model_archiver.model_packaging"),
        f"--model-name={route}",
        f"--version={version}",
        f"--serialized-file={MODEL_FILE}",
        "--handler=handler.py",
        "--archive-format=zip-store",  # Weights hardly compress.
    ]
    # The archiver works in $TMPDIR/<model name>, and first deletes whatever is there.
    environment = os.environ | {"TMPDIR": str(scratch)}
    result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise InputError(f"torch-model-archiver could not write {route}.mar: {cause}")
    return scratch / f"{route}.mar"

"""Runs a stage so that it may be interrupted: alone, with checkpoints, and with a word for a full disk."""

import errno
import os
from contextlib import AbstractContextManager
from functools import reduce
from operator import getitem
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from adapt.config.params import Params
from adapt.data.cache import cache_dir
from adapt.stages import STAGES
from adapt.training.checkpoints import keeping_checkpoints
from adapt.utils.once import fingerprint
from adapt.workspace.layout import CHECKPOINTS
from adapt.workspace.pipeline import stage_definitions
from serve.errors import InputError
from serve.utils.files import file_digest

NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def run_stage(name: str, params: Params) -> None:
    try:
        with _alone(name), keeping_checkpoints(CHECKPOINTS / name, lambda: _inputs(name, params)):
            STAGES[name](params)
    except (OSError, SafetensorError) as error:
        # By its text, since safetensors gives no error number.
        if not (cause := next((text for text in NO_ROOM if text in str(error)), None)):
            raise
        raise InputError(
            f"the stage {name} cannot write its files ({cause}). Make room for this workspace and for "
            f"{cache_dir()}, then run `dvc repro` to go on"
        ) from None


def _alone(name: str) -> AbstractContextManager[object]:
    """DVC's own lock ends with DVC, which a stage may outlive."""
    try:
        return FileLock(CHECKPOINTS / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"`acclimate stage {name}` is still running here; end it or let it finish, then run `dvc repro`"
        ) from None


def _inputs(name: str, params: Params) -> str:
    """A hash of the parameters and files that would make DVC run the stage again."""
    stage = stage_definitions()[name]
    values = params.model_dump(mode="json", by_alias=True)
    settings = [reduce(getitem, key.split("."), values) for key in stage.get("params", [])]
    paths = [path for folder in map(Path, stage["deps"]) for path in (folder, *sorted(folder.rglob("*")))]
    files = {str(path): file_digest(path) for path in paths if path.is_file()}
    return fingerprint(settings, files)

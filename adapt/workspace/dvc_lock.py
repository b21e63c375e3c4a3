"""What dvc.lock says of the last run. DVC adds each stage to it as that stage succeeds."""

import subprocess
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from adapt.config.params import read_yaml
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import read_lines


class _File(BaseModel, coerce_numbers_to_str=True):
    path: str
    md5: str = ""


class _Stage(BaseModel):
    params: dict[str, dict[str, Any]] = {}
    deps: list[_File] = []
    outs: list[_File] = []


class _Lock(BaseModel):
    stages: dict[str, _Stage] = {}


def changed_parameters(workspace: Workspace) -> list[str]:
    """The dotted keys whose values in params.yaml are not those that a stage ran with."""
    values = _read(workspace / layout.PARAMS)
    used = (item for stage in _stages(workspace) for item in stage.params.get(str(layout.PARAMS), {}).items())
    return sorted({key for key, value in used if _value(values, key) != value})


def has_stale_stage(workspace: Workspace) -> bool:
    """Whether a stage last ran on another version of a file than an earlier stage has since written."""
    stages = _stages(workspace)
    written = {file.path: file.md5 for stage in stages for file in stage.outs}
    return any(written.get(file.path, file.md5) != file.md5 for stage in stages for file in stage.deps)


def drop_superseded_model(workspace: Workspace) -> None:
    """Take the last model.onnx out of DVC's cache, unless a commit or an experiment names it.

    Each one holds the whole backbone, so a workspace would otherwise grow by that much in every round.
    """
    outputs = (out for stage in _stages(workspace) for out in stage.outs)
    for md5 in (out.md5 for out in outputs if Path(out.path) == layout.MODEL):
        search = ["git", "log", "--all", "--format=%h", f"-S{md5}", "--", str(layout.DVC_LOCK)]
        with suppress(OSError, subprocess.CalledProcessError):
            if md5.isalnum() and not subprocess.check_output(
                search, cwd=workspace.root, stderr=subprocess.DEVNULL
            ):
                (workspace / ".dvc/cache/files/md5" / md5[:2] / md5[2:]).unlink()


def _stages(workspace: Workspace) -> list[_Stage]:
    if not (workspace / layout.DVC_LOCK).is_file():
        return []
    try:
        return list(_Lock.model_validate(_read(workspace / layout.DVC_LOCK) or {}).stages.values())
    except (InputError, ValidationError):
        raise InputError(f"{layout.DVC_LOCK} is damaged; delete it, and run `dvc repro`") from None


def _read(path: Path) -> Any:
    return read_yaml("".join(read_lines(path)), str(path))


def _value(values: Any, key: str) -> Any:
    return reduce(lambda section, name: (section or {}).get(name), key.split("."), values)

"""Making a workspace: a folder in which `dvc repro` works."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from adapt.config.editing import dotted, render_params
from adapt.config.params import CANDIDATES, LAYERS, read_yaml
from adapt.data.labels import write_labels
from adapt.data.source_model import form_of
from adapt.utils.console import warn
from adapt.utils.names import suggestion
from adapt.utils.storage import local_path
from adapt.workspace import layout, pipeline
from adapt.workspace.label_notes import NOTES
from serve.errors import InputError, ParameterError

PRESETS = files("adapt.workspace") / "presets"

DOMAIN_KEYS = ("data.source", "data.target", "data.truth", "data.test")
PATH_KEYS = (*DOMAIN_KEYS, "data.source_model", "data.classes", "data.copy", "backbone.name")

# With links, DVC's cache and the two outputs that hold the backbone's weights share one copy of them.
# DVC links a folder's files only if `hardlink` comes first.
DVC_CONFIG = """\
[cache]
    type = "hardlink,copy"
[core]
    analytics = false
    check_update = false
"""
IGNORED = {
    ".gitignore": ["/artifacts/", "/reports/", "/model_store/", "/dvc_plots/", "/.acclimate/"],
    ".dvcignore": ["/.acclimate/", "/model_store/releases/"],
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
}


def preset(name: str) -> dict[str, Any]:
    """A paper's full recipe, by dotted key."""
    recipes = {file.name.removesuffix(".yaml"): file for file in PRESETS.iterdir()}
    if name.lower() not in recipes:
        raise ParameterError(f"{name!r} is not a preset. {suggestion(name, sorted(recipes))}")
    return dict(dotted(read_yaml(recipes[name.lower()].read_text(encoding="utf-8"), name)))


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a new folder for the workspace")
    for name in (layout.PARAMS, layout.PIPELINE):
        if (folder / name).exists():
            raise InputError(f"{folder} already has a {name}; edit it, or name another folder")


def rebased(parameters: Mapping[str, Any], origin: Path, folder: Path) -> dict[str, Any]:
    """`parameters`, with the paths that start at `origin` written for a workspace in `folder`.

    They are relative, so that a copy of the project works elsewhere. One that shares no folder with the
    workspace, such as a mounted disk's, is absolute.
    """

    def moved(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [moved(key, item) for item in value]
        if key == "backbone.name" and str(value).endswith(LAYERS):
            return moved(key, value.removesuffix(LAYERS)) + LAYERS
        if key == "backbone.name" and str(value).lower() in CANDIDATES:
            return value
        path = (origin / local_path(str(value))).resolve()
        may_name_a_domain = key in DOMAIN_KEYS and parameters.get("data.dataset")
        if value is None or not (path.is_file() if may_name_a_domain else path.exists()):
            return value
        if path.parts[:2] != folder.resolve().parts[:2]:
            return str(path)
        relative = os.path.relpath(path, folder.resolve())
        return f"./{relative}" if relative.lower() in CANDIDATES or relative.startswith("~") else relative

    return {key: moved(key, value) if key in PATH_KEYS else value for key, value in parameters.items()}


def with_backbone_for_model(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Decide `backbone.replace` for a source model. The backbone `own` stands for that model's.

    A folder from timm or from a workspace keeps its own, unless another is named.
    """
    parameters, name = dict(parameters), parameters.get("backbone.name")
    if not (model := parameters.get("data.source_model")):
        return parameters
    if str(name).lower() == "own":
        del parameters["backbone.name"]
    elif str(parameters.get("method.name", "auto")).lower() != "auto":
        if name:
            raise ParameterError(
                "only `auto` can work on another backbone than the source model's; leave it out"
            )
    elif name or form_of(local_path(str(model))) not in ("bundle", "timm"):
        parameters.setdefault("backbone.replace", True)
    return parameters


def with_audit(parameters: Mapping[str, Any], for_estimate: bool = False) -> dict[str, Any]:
    """A precision needs an audit, and so does an estimate where there is no truth or test set."""
    params = render_params(parameters)[1]
    is_needed = params.open_set.precision or (for_estimate and not (params.data.truth or params.data.test))
    return {"query.audit": "auto", **parameters} if is_needed else dict(parameters)


def create_workspace(folder: Path, parameters: Mapping[str, Any]) -> None:
    """`parameters` are by dotted key. Files that are already there are kept, labels.csv among them."""
    text, _ = render_params(parameters)
    (folder / ".dvc").mkdir(parents=True, exist_ok=True)
    has_git = shutil.which("git") is not None
    if not (config := folder / ".dvc/config").exists():
        config.write_text(DVC_CONFIG + ("" if has_git else "    no_scm = true\n"))
    for name, patterns in IGNORED.items():
        with (folder / name).open("a") as file:
            file.write("\n" * bool(file.tell()) + "\n".join(patterns) + "\n")
    if not (folder / layout.LABELS).exists():
        write_labels(folder / layout.LABELS, [])
    if not (folder / NOTES).exists():
        (folder / NOTES).write_text("{}\n")
    (folder / layout.PIPELINE).write_bytes(pipeline.TEMPLATE.read_bytes())
    (folder / layout.PARAMS).write_text(text, encoding="utf-8")
    if has_git and not (folder / ".git").exists():
        _start_repository(folder)


def _start_repository(folder: Path) -> None:
    """`dvc exp` needs a first commit."""
    own_files = [*IGNORED, ".dvc/config", *map(str, (layout.PIPELINE, layout.PARAMS, layout.LABELS, NOTES))]
    author = ["-c", "user.name=Acclimate", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in (
        ["init"],
        ["add", "--force", *own_files],
        [*author, "commit", "-m", "Start the workspace"],
    ):
        result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
        if result.returncode:
            warn(f"git could not make the workspace's first commit: {result.stderr.strip()}")
            return

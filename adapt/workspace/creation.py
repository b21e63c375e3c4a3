"""Making a workspace: a folder in which `dvc repro` works."""

import io
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from adapt.config.params import Params, read_yaml
from adapt.data.labels import write_labels
from adapt.utils.console import warn
from adapt.utils.names import suggestion
from adapt.workspace import layout
from serve.errors import InputError

TEMPLATES = files("adapt.workspace") / "templates"
PRESETS = files("adapt.workspace") / "presets"

DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
IGNORED = {
    ".gitignore": ["/artifacts/", "/reports/", "/model_store/", "/dvc_plots/", "/.acclimate/"],
    ".dvcignore": ["/.acclimate/", "/model_store/releases/"],
    ".dvc/.gitignore": ["/config.local", "/tmp", "/cache"],
}


def render_params(changes: Mapping[str, Any]) -> tuple[str, Params]:
    """params.yaml with `changes` made, by dotted key; and what it means, checked."""
    yaml = YAML()
    yaml.width = 4096
    document = yaml.load((TEMPLATES / "params.yaml").read_text(encoding="utf-8"))
    for key, value in changes.items():
        *sections, name = key.split(".")
        node = document
        for section in sections:
            node = node.setdefault(section, {})
            if not isinstance(node, dict):
                raise InputError(f"cannot set {key}: {section} is a value, and has no keys under it")
        node[name] = value
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue(), Params.parse(read_yaml(text.getvalue(), "the parameters"), "the parameters")


def preset(name: str) -> dict[str, Any]:
    """A packaged recipe's settings, by dotted key."""
    recipes = {file.name.removesuffix(".yaml"): file for file in PRESETS.iterdir()}
    if name.lower() not in recipes:
        raise InputError(f"{name!r} is not a preset. {suggestion(name, sorted(recipes))}")
    return dict(_dotted(read_yaml(recipes[name.lower()].read_text(encoding="utf-8"), name)))


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a new folder for the workspace")
    for name in (layout.PARAMS, "dvc.yaml"):
        if (folder / name).exists():
            raise InputError(f"{folder} already has a {name}; edit it, or name another folder")


def create_workspace(folder: Path, params_text: str) -> None:
    """Files that are already there are kept, labels.csv among them."""
    (folder / ".dvc").mkdir(parents=True, exist_ok=True)
    has_git = shutil.which("git") is not None
    if not (config := folder / ".dvc/config").exists():
        config.write_text(DVC_CONFIG + ("" if has_git else "    no_scm = true\n"))
    for name, patterns in IGNORED.items():
        with (folder / name).open("a") as file:
            file.write("\n" * bool(file.tell()) + "\n".join(patterns) + "\n")
    if not (folder / layout.LABELS).exists():
        write_labels(folder / layout.LABELS, [])
    (folder / "dvc.yaml").write_bytes((TEMPLATES / "dvc.yaml").read_bytes())
    (folder / layout.PARAMS).write_text(params_text, encoding="utf-8")
    if has_git and not (folder / ".git").exists():
        _start_repository(folder)


def _start_repository(folder: Path) -> None:
    """`dvc exp` needs a first commit."""
    own_files = [*IGNORED, ".dvc/config", "dvc.yaml", str(layout.PARAMS), str(layout.LABELS)]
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


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value

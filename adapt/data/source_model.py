"""What a source model says about itself. Reading it needs no PyTorch."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, fold
from adapt.utils.storage import local_path
from serve.errors import InputError
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
DESCRIPTION_FILE = "source_model.json"

Form = Literal["bundle", "timm", "transformers", "onnx", "weights"]


class Description(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    classes: list[str]
    """In the order of the classifier's outputs."""
    input: Literal["images", "features"]
    imported: bool = False
    """Whether it is, or was made from, a user's own classifier."""
    from_names: bool = False
    """Whether it was made from the class names alone."""
    columns: list[str] = []
    """The features' names in the order of the input, if they came from a table that names them."""


def form_of(path: Path) -> Form:
    """`bundle` is what `train_source` writes, and `weights` a state dict."""
    if path.is_file():
        return "onnx" if path.suffix.lower() == ".onnx" else "weights"
    if (path / DESCRIPTION_FILE).is_file():
        return "bundle"
    config = _json(path, "config.json")
    if not config.keys() & {"architecture", "id2label", "model_type"}:
        raise _not_a_model(path)
    return "timm" if "architecture" in config else "transformers"


def describe_source_model(name: str, listed: Sequence[str] = ()) -> Description:
    """`listed` names the outputs of a model that does not name them itself."""
    path = local_path(name)
    form = form_of(path)
    try:
        if form == "bundle":
            return _of_bundle(_json(path, DESCRIPTION_FILE), path)
        classes = _configured_classes(path, form) if path.is_dir() else []
    except (ValueError, KeyError, TypeError):
        raise _not_a_model(path) from None
    if not (classes := classes or list(listed)):
        remedy = ', or add "label_names": ["cat", "dog", ...] to its config.json' * (form == "timm")
        raise InputError(
            f"{path} does not name the classes; list them with --classes in the order of its outputs{remedy}"
        )
    _check_names(classes, path, "class names")
    return Description(classes=classes, input="images", imported=True)


def _json(folder: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise _not_a_model(folder) from None


def _not_a_model(path: Path) -> InputError:
    return InputError(
        f"{path} is not a source model. Give a state dict, an .onnx classifier, a timm or transformers "
        "classifier's folder, or a workspace's artifacts/source_model folder."
    )


def _of_bundle(values: dict[str, Any], folder: Path) -> Description:
    refuse_newer(folder, values["format_version"], FORMAT_VERSION)
    description = Description.model_validate(values)
    _check_names(description.classes, folder / DESCRIPTION_FILE, "classes")
    return description


def _configured_classes(folder: Path, form: Form) -> list[str]:
    config = _json(folder, "config.json")
    names = (
        config.get("label_names") or config.get("labels") if form == "timm" else config.get("id2label")
    ) or []
    classes = [
        str(names[str(index)] if isinstance(names, dict) else names[index]) for index in range(len(names))
    ]
    return [] if all(re.fullmatch(r"LABEL_\d+", name) for name in classes) else classes


def _check_names(classes: list[str], file: Path, key: str) -> None:
    distinct = {fold(name) for name in classes} - {UNKNOWN_NAME, SKIP_NAME}
    if len(distinct) < max(len(classes), 2):
        raise InputError(
            f"{file} needs two or more {key}, all different, and none of them "
            f"{UNKNOWN_NAME!r} or {SKIP_NAME!r}; rename them"
        )

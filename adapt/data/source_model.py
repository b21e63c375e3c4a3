"""What a source model says about itself. Reading it needs no PyTorch."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from adapt.utils.names import SKIP_NAME, UNKNOWN_NAME, fold
from adapt.utils.storage import local_path
from serve.errors import InputError
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1
DESCRIPTION_FILE = "source_model.json"


class Description(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    classes: list[str]
    """In the order of the classifier's outputs."""
    input: Literal["images", "features"]
    imported: bool = False
    """Whether it is, or was made from, a user's own timm classifier."""
    from_names: bool = False
    """Whether it was made from the class names alone."""
    columns: list[str] = []
    """The features' names in the order of the input, if they came from a table that names them."""


def is_bundle(name: str) -> bool:
    return (local_path(name) / DESCRIPTION_FILE).is_file()


def describe_source_model(name: str) -> Description:
    """`name` is a bundle that `train_source` wrote, or a timm classifier's folder."""
    folder = local_path(name)
    try:
        if is_bundle(name):
            return _of_bundle(json.loads((folder / DESCRIPTION_FILE).read_bytes()), folder)
        return _of_timm(json.loads((folder / "config.json").read_bytes()), folder)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} is not a source model. Give a workspace's artifacts/source_model folder, or "
            "a timm classifier's folder with config.json and model.safetensors."
        ) from None


def _of_bundle(values: dict[str, Any], folder: Path) -> Description:
    refuse_newer(folder, values["format_version"], FORMAT_VERSION)
    description = Description.model_validate(values)
    _check_names(description.classes, folder / DESCRIPTION_FILE, "classes")
    return description


def _of_timm(config: dict[str, Any], folder: Path) -> Description:
    if "architecture" not in config:
        raise KeyError("architecture")
    names = config.get("label_names") or config.get("labels")
    if not names:
        raise InputError(
            f'{folder / "config.json"} does not name the classes; add "label_names": ["cat", "dog", ...], '
            "in the order of the classifier's outputs"
        )
    classes = [
        str(names[str(index)] if isinstance(names, dict) else names[index]) for index in range(len(names))
    ]
    _check_names(classes, folder / "config.json", "label_names")
    return Description(classes=classes, input="images", imported=True)


def _check_names(classes: list[str], file: Path, key: str) -> None:
    distinct = {fold(name) for name in classes} - {UNKNOWN_NAME, SKIP_NAME}
    if len(distinct) < max(len(classes), 2):
        raise InputError(
            f"{file} needs two or more {key}, all different, and none of them "
            f"{UNKNOWN_NAME!r} or {SKIP_NAME!r}; rename them"
        )

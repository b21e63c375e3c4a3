"""Reading and writing what the stages hand to each other."""

import json
from pathlib import Path
from typing import Literal, get_args

from pydantic import TypeAdapter

from adapt import layout
from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.files import write_whole
from adapt.inputs import Inputs
from serve.errors import InputError

Role = Literal["source", "target", "test"]
ROLES: tuple[Role, ...] = get_args(Role)

_MANIFEST: TypeAdapter[Domain | None] = TypeAdapter(Domain | None)


def write_inputs(inputs: Inputs) -> None:
    layout.DATA.mkdir(parents=True, exist_ok=True)
    layout.TRUTH.write_text(json.dumps(inputs.truth))
    # All that a pretrained backbone depends on, so that a new source image does not export it again.
    layout.KIND.write_text(inputs.target.kind + "\n")
    for role in ROLES:
        (layout.DATA / f"{role}.json").write_bytes(_MANIFEST.dump_json(getattr(inputs, role)))
    # Last, since `status` and the labeling commands take it to mean that the rest is whole.
    write_whole(layout.CLASSES, json.dumps(inputs.classes))


def write_nothing(folder: Path) -> None:
    """An output that this workspace has no use for. DVC demands it, and does not keep an empty folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "none").write_text("not used\n")


def manifest(role: Role) -> Domain | None:
    """All that `pull` found, unreadable images included."""
    return _MANIFEST.validate_json((layout.DATA / f"{role}.json").read_bytes())


def classes() -> list[str]:
    return json.loads(layout.CLASSES.read_bytes())


def truth() -> dict[str, str]:
    """For the oracle and the evaluator only."""
    return json.loads(layout.TRUTH.read_bytes())


def embedded(role: Role) -> Embedded | None:
    return Embedded.load(layout.FEATURES / role)


def target() -> Embedded:
    examples = embedded("target")
    if examples is None:
        raise InputError("the target has not been embedded yet; run `dvc repro` in a workspace")
    return examples

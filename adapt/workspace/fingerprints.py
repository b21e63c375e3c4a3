"""Hashes of what DVC cannot watch by name: the installed code, and the paths that params.yaml points to."""

import json
from collections.abc import Iterable
from pathlib import Path

from adapt.config.params import SMALL_CNN, Params
from adapt.data.folders import LIST_SUFFIXES, read_image_list, scan, stamp
from adapt.data.inputs import data_paths
from adapt.models.spec import SPEC_FILE, read_spec
from adapt.utils.once import code_fingerprint, fingerprint
from adapt.utils.storage import is_remote, local_path
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import file_digest, write_whole


def code() -> str:
    return code_fingerprint("adapt", "serve")


def answers(workspace: Workspace) -> str:
    """Taken before the fit. DVC hashes labels.csv after it, and would count a late answer as fitted."""
    labels = workspace / layout.LABELS
    return file_digest(labels) if labels.is_file() else ""


def data(params: Params, workspace: Workspace) -> str:
    """Sizes and times stand in for contents, which `pull` hashes only when these have changed."""
    paths = data_paths(params.data, workspace.data_root).values()
    _refuse_outputs([weights_path(params, workspace.data_root), *paths], workspace)
    source_model = params.data.source_model and weights(params, workspace.data_root)
    return fingerprint(source_model, [(str(path), _stamps(path)) for path in dict.fromkeys(paths)])


def weights(params: Params, root: Path) -> str:
    if params.data.source and params.backbone.name == SMALL_CNN:  # It is trained on the source.
        source = data_paths(params.data, root)[params.data.source]
        return fingerprint(params.seed, params.backbone.flip, params.data.known, _stamps(source))
    return fingerprint([(file.name, stamp(file)) for file in sorted(weights_path(params, root).glob("*"))])


def weights_path(params: Params, root: Path) -> Path:
    """The folder of the source model or the backbone. For a Hugging Face name, there is none at this path."""
    return root / local_path(params.data.source_model or params.backbone.name)


def pinned_revisions(workspace: Workspace) -> dict[str, str]:
    """From a backbone's name to the Hugging Face commit that this workspace first got."""
    path = workspace / layout.BACKBONE_LOCK
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged; restore it, or delete it to take the newest weights") from None


def pin_revision(workspace: Workspace, prepared: Workspace) -> None:
    """Record that of the backbone in `prepared`, so that a rerun gets the same weights."""
    pinned, folder = pinned_revisions(workspace), prepared / layout.BACKBONE
    if (folder / SPEC_FILE).exists() and (spec := read_spec(folder)).revision:
        pinned[spec.name] = spec.revision
    write_whole(workspace / layout.BACKBONE_LOCK, json.dumps(pinned, indent=2) + "\n")


def _refuse_outputs(paths: Iterable[Path], workspace: Workspace) -> None:
    for path in paths:
        if not is_remote(path) and path.resolve().is_relative_to((workspace / layout.ARTIFACTS).resolve()):
            raise InputError(
                f"{layout.PARAMS} names {path}, but the pipeline deletes and rewrites what is under "
                f"{layout.ARTIFACTS}/; copy it to another folder, and name the copy"
            )


def _stamps(path: Path) -> dict[str, str]:
    if is_remote(path) or path.is_dir():
        return scan(path)
    listed = read_image_list(path) if path.is_file() and path.suffix.lower() in LIST_SUFFIXES else ()
    return {name: stamp(path.parent / name) for name in (path.name, *listed)}

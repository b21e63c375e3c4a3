"""Hashes of what DVC cannot watch by name: the installed code, and the paths that params.yaml points to."""

from collections.abc import Iterable
from pathlib import Path

from adapt.config.params import LAYERS, SMALL_CNN, Params
from adapt.data.folders import LIST_SUFFIXES, read_image_list, scan, stamp
from adapt.data.inputs import data_paths
from adapt.data.labels import Label
from adapt.utils.once import code_fingerprint, fingerprint
from adapt.utils.storage import is_remote, local_path
from adapt.workspace import layout
from adapt.workspace.choice import checkpoint
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import file_digest


def code() -> str:
    return code_fingerprint("adapt", "serve")


def answers(workspace: Workspace) -> str:
    """Taken before the fit. DVC hashes labels.csv after it, and would count a late answer as fitted."""
    labels = workspace / layout.LABELS
    return file_digest(labels) if labels.is_file() else ""


def data(params: Params, workspace: Workspace) -> str:
    """Sizes and times stand in for contents, which `pull` hashes only when these have changed."""
    paths = data_paths(params.data, workspace.data_root).values()
    _refuse_outputs([*_weight_paths(params, workspace.data_root), *paths], workspace)
    source_model = params.data.source_model and weights(params, workspace.data_root)
    classes = params.data.classes and stamp(workspace.data_root / local_path(params.data.classes))
    return fingerprint(source_model, classes, [(str(path), _stamps(path)) for path in dict.fromkeys(paths)])


def weights(params: Params, root: Path) -> str:
    """Of the source model or the candidate backbones, and of whether the source trains them."""
    files = [
        (file.name, stamp(file)) for path in _weight_paths(params, root) for file in sorted(path.glob("*"))
    ]
    trained_on = None
    if params.data.source and SMALL_CNN in params.candidates:
        source = data_paths(params.data, root)[params.data.source]
        trained_on = params.seed, params.backbone.flip, params.data.known, _stamps(source)
    return fingerprint(files, trained_on, params.tunes_every_fit)


def choice(params: Params, workspace: Workspace, labels: Iterable[Label]) -> str:
    """It changes when the candidates must be compared again: at a checkpoint, or for another simulation."""
    if len(params.candidates) == 1:
        return ""
    if params.data.truth:
        return fingerprint(params.model_dump(), data(params, workspace), answers(workspace))
    return str(checkpoint(labels))


def weights_path(name: str, root: Path) -> Path:
    """The folder of a source model or a backbone. For a Hugging Face name, there is none at this path."""
    return root / local_path(name.removesuffix(LAYERS))


def _weight_paths(params: Params, root: Path) -> list[Path]:
    model = params.data.source_model
    return [weights_path(name, root) for name in ([model] if model else params.candidates)]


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

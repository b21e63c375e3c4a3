"""Hashes of what DVC cannot watch by name: the installed code, and the paths that params.yaml points to."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from adapt.config.params import LAYERS, SMALL_CNN, Params
from adapt.data.class_folders import metadata_files
from adapt.data.folders import scan, stamp
from adapt.data.inputs import data_paths, headers_of
from adapt.data.labels import Label
from adapt.data.listings import read_listing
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
    return fingerprint(
        source_model, classes, [(str(path), _stamps(path, params)) for path in dict.fromkeys(paths)]
    )


def weights(params: Params, root: Path) -> str:
    """Of the source model or the candidate backbones, and of whether the source trains them."""
    files = [(file.name, stamp(file)) for path in _weight_paths(params, root) for file in _files_of(path)]
    trained_on: object = None
    if params.data.source and SMALL_CNN in params.candidates:
        source = data_paths(params.data, root)[params.data.source]
        trained_on = (
            params.seed,
            params.backbone.flip,
            params.data.known,
            params.data.renamed,
            _stamps(source, params),
        )
    given = None
    if params.data.source_model:
        classes = params.data.classes and stamp(root / local_path(params.data.classes))
        given = (
            classes,
            params.data.model_dump(include={"architecture", "preprocessing"}),
            params.method.name == "source-only",
        )
    if params.replaces_backbone:  # The given model labels some of the pool.
        trained_on = (
            params.query.sample,
            [_stamps(path, params) for path in data_paths(params.data, root).values()],
        )
    return fingerprint(files, trained_on, given, params.tunes_every_fit)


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


def _files_of(path: Path) -> list[Path]:
    """An ONNX file may keep its weights beside it, as in model.onnx.data."""
    if not path.is_file():
        return sorted(path.glob("*"))
    return [
        path,
        *sorted(
            one
            for one in path.parent.iterdir()
            if one.name.endswith(("data", ".bin", ".pb")) and one.is_file()
        ),
    ]


def _weight_paths(params: Params, root: Path) -> list[Path]:
    names = [] if params.has_own_backbone else params.candidates
    return [weights_path(name, root) for name in filter(None, [params.data.source_model, *names])]


def _refuse_outputs(paths: Iterable[Path], workspace: Workspace) -> None:
    for path in paths:
        if not is_remote(path) and path.resolve().is_relative_to((workspace / layout.ARTIFACTS).resolve()):
            raise InputError(
                f"{layout.PARAMS} names {path}, but the pipeline deletes and rewrites what is under "
                f"{layout.ARTIFACTS}/; copy it to another folder, and name the copy"
            )


def _stamps(path: Path, params: Params) -> dict[str, str]:
    if is_remote(path) or path.is_dir():
        return scan(path) | {str(file): stamp(file) for file in metadata_files(path)}
    listed: Iterable[str] = ()
    with suppress(InputError):  # `pull` reports it, and a truth's table need not name files at all.
        listed = read_listing(path, headers_of(params.data)) or ()
    return {name: stamp(path.parent / name) for name in (path.name, *listed)}

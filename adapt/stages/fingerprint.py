"""Notes what DVC cannot watch by name: the installed code, and the paths that params.yaml points to."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import adapt
import serve
from adapt.config.params import SMALL_CNN, Params
from adapt.data.folders import LIST_SUFFIXES, read_image_list, scan, stamp
from adapt.data.inputs import locate
from adapt.utils.storage import is_remote, local_path
from adapt.workspace import layout
from adapt.workspace.batch_file import refuse_to_lose_answers
from serve.errors import InputError
from serve.utils.files import file_digest


def run(params: Params) -> None:
    refuse_to_lose_answers(layout.TO_LABEL, layout.LABELS)
    data, backbone = params.data, params.backbone
    paths = {name: locate(data, name) for name in (data.source, data.target, data.truth, data.test) if name}
    network = local_path(data.source_model or backbone.name)
    _refuse_outputs([network, *paths.values()])
    stamps = {name: _stamps(path) for name, path in paths.items()}
    weights = [f"{file} {stamp(file)}" for file in sorted(network.glob("*"))]
    if data.source and backbone.name == SMALL_CNN:  # It is trained on the source.
        weights = [f"{params.seed} {backbone.flip} {data.known}", *stamps[data.source]]
    _write("code.txt", _code())
    _write("data.txt", chain(weights if data.source_model else [], *stamps.values()))
    _write("weights.txt", weights)


def _refuse_outputs(paths: Iterable[Path]) -> None:
    for path in paths:
        if not is_remote(path) and path.resolve().is_relative_to(layout.ARTIFACTS.resolve()):
            raise InputError(
                f"{layout.PARAMS} names {path}, but the pipeline deletes and rewrites what is under "
                f"{layout.ARTIFACTS}/; copy it to another folder, and name the copy"
            )


def _code() -> Iterator[str]:
    for package in (adapt, serve):
        for file in sorted(Path(package.__path__[0]).rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                yield file_digest(file)


def _stamps(path: Path) -> list[str]:
    """They stand in for contents, which `pull` hashes only when these have changed."""
    if is_remote(path) or path.is_dir():
        return [str(path), *(f"{name} {version}" for name, version in scan(path).items())]
    files = [path]
    if path.is_file() and path.suffix.lower() in LIST_SUFFIXES:
        files += [path.parent / name for name in read_image_list(path)]
    return [f"{file} {stamp(file)}" for file in files]


def _write(name: str, lines: Iterable[str]) -> None:
    layout.FINGERPRINTS.mkdir(parents=True, exist_ok=True)
    (layout.FINGERPRINTS / name).write_text(hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest() + "\n")

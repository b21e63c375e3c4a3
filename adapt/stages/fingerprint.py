"""Notes what DVC cannot watch by name: the installed code, and the paths that params.yaml points to."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import adapt
import serve
from adapt import layout
from adapt.batch_file import refuse_to_lose_answers
from adapt.config import SMALL_CNN, Params
from adapt.data.folders import LIST_SUFFIXES, find_images, read_image_list
from adapt.files import file_digest
from adapt.inputs import locate


def run(params: Params) -> None:
    refuse_to_lose_answers(layout.TO_LABEL, layout.LABELS)
    data, backbone = params.data, params.backbone
    paths = [locate(data, name) for name in (data.source, data.target, data.truth, data.test) if name]
    model = list(_stamps(Path(data.source_model).expanduser().glob("*"))) if data.source_model else []
    weights = model or list(_stamps(Path(backbone.name).expanduser().glob("*")))
    if backbone.name == SMALL_CNN:
        weights.append(f"{params.seed} {backbone.flip}")
    _write("code.txt", _code())
    _write("data.txt", [*model, *(stamp for path in paths for stamp in _stamps(_files(path)))])
    _write("weights.txt", weights)


def _code() -> Iterator[str]:
    for package in (adapt, serve):
        for file in sorted(Path(package.__path__[0]).rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                yield file_digest(file)


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return list(find_images(path))
    if path.is_file() and path.suffix.lower() in LIST_SUFFIXES:
        return [path, *(path.parent / name for name in read_image_list(path))]
    return [path]


def _stamps(files: Iterable[Path]) -> Iterator[str]:
    """Sizes and times stand in for contents, which `pull` hashes only when these have changed."""
    for file in sorted(files):
        if file.exists():
            status = file.stat()
            yield f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _write(name: str, lines: Iterable[str]) -> None:
    layout.FINGERPRINTS.mkdir(parents=True, exist_ok=True)
    (layout.FINGERPRINTS / name).write_text(hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest() + "\n")

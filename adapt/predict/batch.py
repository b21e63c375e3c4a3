"""A model's answers for files, as a table. `acclimate predict` calls this."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapt.data.feature_files import read_feature_file
from adapt.data.folders import FEATURE_SUFFIXES, LIST_SUFFIXES, is_feature_file, stamp, walk_images
from adapt.data.listings import read_listing
from adapt.predict.ledger import Image, Ledger, open_ledger
from adapt.predict.output import PredictionRow, note_written, require_replaceable, write_rows
from adapt.utils.cluster import run_on_cluster
from adapt.utils.console import progress, say, warn
from adapt.utils.names import encodable, first_few
from adapt.utils.once import fingerprint
from adapt.utils.storage import as_path, explaining_failure, is_remote
from adapt.utils.streams import look_ahead
from serve.errors import InputError
from serve.inference.images import DECODER_VERSION
from serve.inference.model import Model
from serve.inference.runtime import Device, device_for_int8

Example = str | NDArray[np.float32]
"""An image's absolute path or URL, or a feature vector."""


def write_predictions(
    graph: Path, paths: Sequence[Path], output: Path | None, device: Device, cluster: str | None
) -> None:
    """One row for each example under `paths`. An example that fails gets its `error` cell and no more."""
    model = Model(graph, "cpu" if cluster else device)
    for path in paths:
        if is_remote(path):
            if model.metadata.input != "images" or path.suffix.lower() in FEATURE_SUFFIXES + LIST_SUFFIXES:
                raise InputError(f"only images are read from S3; download {path}, and give the copy")
        elif not path.exists():
            raise InputError(f"{path} does not exist; check the path")

    def answers(examples: Iterable[Example], count: int) -> Iterator[PredictionRow]:
        if cluster and count:
            where = device_for_int8(device) if model.metadata.is_int8 else device
            found = run_on_cluster(cluster, _answers, Model, graph, where, examples, in_order=True)
        else:
            found = _answers(model, examples)
        # Rows that scroll by on a terminal are their own progress bar.
        return progress(found, "Predicting", count) if output or not sys.stdout.isatty() else found

    if model.metadata.input == "features":
        examples: dict[str, Example] = {}
        for path in paths:
            examples |= _features(model, path, qualified=len(paths) > 1)
        total = len(examples)
        _write(output, zip(examples, answers(examples.values(), total), strict=True), total)
    else:
        key = fingerprint(model.metadata.model_version, DECODER_VERSION, output and str(output.absolute()))
        with open_ledger(key if output else None) as ledger:
            for path in paths:
                _list_images(ledger, path, qualified=len(paths) > 1)
            waiting, total = ledger.settle()
            if waiting < total:
                say(f"Going on from an earlier run, which answered {total - waiting:,} of {total:,}.")
            found = answers((image.location for image in ledger.waiting()), waiting)
            if output:
                ledger.keep(found)
                require_replaceable(output)  # A person may have edited it during a long run.
            rows = (
                ledger.answers() if output else zip((one.id for one in ledger.waiting()), found, strict=True)
            )
            _write(output, rows, total)
    if output:
        say(f"Wrote {output}: {total} in all, on {cluster or model.provider}")


def _write(output: Path | None, answers: Iterable[tuple[str, PredictionRow]], total: int) -> None:
    failed: list[str] = []

    def rows() -> Iterator[tuple[str, PredictionRow]]:
        for name, answer in answers:
            if answer.error:
                failed.append(name)
            yield encodable(name), answer

    write_rows(output, rows())
    if output:
        note_written(output)
    if failed and len(failed) == total:
        raise InputError(f"no example got an answer; see the error column of {first_few(failed)}")
    if failed:
        warn(f"{len(failed)} of {total} got no answer; see the error column of {first_few(failed)}")


def _list_images(ledger: Ledger, path: Path, *, qualified: bool) -> None:
    def add(root: Path, stamps: Iterable[tuple[str, str]], by_name: bool) -> int:
        absolute = root.absolute()
        images = (
            Image((root / name).as_posix() if qualified else name, str(absolute / name), version)
            for name, version in stamps
        )
        return ledger.add(images, by_name)

    if is_remote(path) or path.is_dir():
        # The listing comes first, since it explains a wrong address or key.
        count = add(path, walk_images(path), by_name=True)
        if not count and path.is_file():
            count = ledger.add([Image(str(path), str(path), str(path.stat().st_mtime))], by_name=False)
    elif (listed := read_listing(path)) is not None:
        count = add(path.parent, ((name, stamp(path.parent / name)) for name in listed), by_name=False)
    elif is_feature_file(path):
        raise InputError(f"{path} is a feature file, but this model takes images; give an image or a folder")
    else:
        count = ledger.add([Image(path.as_posix(), str(path.absolute()), stamp(path))], by_name=False)
    if not count:
        raise InputError(f"{path} holds no images; check the path")


def _features(model: Model, path: Path, *, qualified: bool) -> dict[str, Example]:
    size = model.metadata.input_size
    if not is_feature_file(path):
        raise InputError(
            f"{path} is not a feature file, but this model takes features, not images; "
            f"give an .npz, .csv or .mat file with {size} numbers a row"
        )
    file = read_feature_file(path, with_labels=False).in_order(model.metadata.columns, "the model")
    if file.features.shape[1] != size:
        raise InputError(
            f"{path} has {file.features.shape[1]} features a row, but this model takes {size}; "
            "compute them as the target's were computed"
        )
    prefix = f"{path.as_posix()}:" if qualified else ""
    return {prefix + name: row for name, row in zip(file.ids, file.features, strict=True)}


def _answers(model: Model, examples: Iterable[Example]) -> Iterator[PredictionRow]:
    """Runs here, or in a cluster's worker."""
    prepare = partial(_input, model)
    # Feature rows need no reading, and threads would only slow them.
    inputs = look_ahead(prepare, examples) if model.metadata.input == "images" else map(prepare, examples)
    for outcome in model.predict_each(inputs):
        if isinstance(outcome, InputError):
            yield PredictionRow(error=str(outcome))
        else:
            scores = outcome.known_score, outcome.query_score
            yield PredictionRow(
                outcome.label, outcome.unknown, *scores, certainty=outcome.certainty, review=outcome.review
            )


def _input(model: Model, example: Example) -> NDArray[Any] | InputError:
    data = _read(as_path(example)) if isinstance(example, str) else example
    if isinstance(data, InputError):
        return data
    try:
        return model.image_input(data) if isinstance(data, bytes) else model.feature_input(data)
    except InputError as error:
        return error


def _read(file: Path) -> bytes | InputError:
    """A file that is at fault fails alone. Failing storage stops the run, or good images would fail too."""
    with explaining_failure(f"cannot read {file}", "check its storage, and run again"):
        try:
            return file.read_bytes()
        except OSError as error:
            if not _is_at_fault(file, error):
                raise
            return InputError(f"the file cannot be opened ({error.strerror or 'it is gone'})")


def _is_at_fault(file: Path, error: OSError) -> bool:
    # A wrong bucket, or a disk that is not mounted, also says that the file does not exist.
    if is_remote(file):
        return isinstance(error, FileNotFoundError) and file.parent.exists()
    if error.errno not in (errno.ENOENT, errno.EACCES, errno.ELOOP, errno.EISDIR):
        return False
    try:
        with os.scandir(file.parent) as neighbours:
            return any(neighbours)
    except OSError:
        return False

"""A model's answers for files on disk, as a table. `acclimate predict` calls this."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapt.console import progress, say, warn
from adapt.data.feature_files import is_feature_file, read_feature_file
from adapt.data.folders import LIST_SUFFIXES, find_images, read_image_list
from adapt.data.names import some
from adapt.data.tables import write_table
from serve.errors import InputError
from serve.model import Model, Prediction

COLUMNS = ("id", "label", "unknown", "known_score", "query_score", "error")

Example = Path | NDArray[np.float32]
"""An image file that is not read yet, or a feature vector."""


def write_predictions(model: Model, paths: Sequence[Path], output: Path | None) -> None:
    """One row for each example under `paths`. An example that fails gets its `error` cell and no more."""
    examples: dict[str, Example] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist; check the path")
        read = _images if model.metadata.input == "images" else _features
        examples |= read(model, path, qualified=len(paths) > 1)
    failed: list[str] = []

    def rows() -> Iterator[Sequence[object]]:
        outcomes = model.predict_each(_input(model, example) for example in examples.values())
        # Rows that scroll by on a terminal are their own progress bar.
        if output or not sys.stdout.isatty():
            outcomes = progress(outcomes, "Predicting", len(examples))
        for name, outcome in zip(examples, outcomes, strict=True):
            if isinstance(outcome, InputError):
                failed.append(name)
            yield _row(name, outcome)

    write_table(output, COLUMNS, rows())
    if failed:
        warn(f"{len(failed)} of {len(examples)} got no answer; see the error column of {some(failed)}")
    if output:
        say(f"Wrote {output}: {len(examples)} in all, on {model.provider}")


def _images(model: Model, path: Path, *, qualified: bool) -> dict[str, Example]:
    if is_feature_file(path):
        raise InputError(f"{path} is a feature file, but this model takes images; give an image or a folder")
    if path.is_dir():
        root, files = path, find_images(path)
    elif path.suffix.lower() in LIST_SUFFIXES:
        root, files = path.parent, [path.parent / name for name in read_image_list(path)]
    else:
        return {path.as_posix(): path}
    if not files:
        raise InputError(f"{path} holds no images; check the path")
    return {
        (file if qualified or not file.is_relative_to(root) else file.relative_to(root)).as_posix(): file
        for file in files
    }


def _features(model: Model, path: Path, *, qualified: bool) -> dict[str, Example]:
    size = model.metadata.input_size
    if not is_feature_file(path):
        raise InputError(
            f"{path} is not a feature file, but this model takes features, not images; "
            f"give an .npz, .csv or .mat file with {size} numbers a row"
        )
    file = read_feature_file(path, with_labels=False)
    if file.features.shape[1] != size:
        raise InputError(
            f"{path} has {file.features.shape[1]} features a row, but this model takes {size}; "
            "compute them as the target's were computed"
        )
    prefix = f"{path.as_posix()}:" if qualified else ""
    return {prefix + name: row for name, row in zip(file.ids, file.features, strict=True)}


def _input(model: Model, example: Example) -> NDArray[Any] | InputError:
    try:
        if isinstance(example, Path):
            return model.image_input(example.read_bytes())
        return model.feature_input(example)
    except OSError as error:
        return InputError(f"the file cannot be opened ({error.strerror})")
    except InputError as error:
        return error


def _row(name: str, outcome: Prediction | InputError) -> Sequence[object]:
    # A file's name may hold bytes that are not UTF-8.
    name = os.fsencode(name).decode(errors="backslashreplace")
    if isinstance(outcome, InputError):
        return name, "", "", "", "", str(outcome)
    # As float32, a score is written with the digits that it has and no more.
    scores = np.float32(outcome.known_score), np.float32(outcome.query_score)
    return name, outcome.label or "", str(outcome.unknown).lower(), *scores, ""

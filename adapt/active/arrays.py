"""A Python user's arrays, tensors and data frames as examples."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from adapt.data.domains import source_classes
from adapt.data.embedded import Embedded
from serve.errors import InputError
from serve.inference.inputs import NOT_FEATURES, from_tensor


def examples_of(name: str, features: Any, labels: Any = None, order: Sequence[str] = ()) -> Embedded:
    """Messages call them `name`. Named columns are put in `order`."""
    columns = [
        one for one in getattr(features, "columns", ()) if str(one).strip().lower() not in NOT_FEATURES
    ]
    if columns:
        features = features[columns] if len(columns) < len(features.columns) else features
        with suppress(TypeError, ValueError), np.errstate(over="ignore"):  # Reported below.
            features = np.asarray(features, np.float32)  # The columns' types may differ.
    return Embedded.from_arrays(from_tensor(features), from_tensor(labels), columns, name=name, order=order)


def read_test_set(pair: Any, order: Sequence[str]) -> Embedded:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[1] is None:
        raise InputError("the test set must be a labelled feature file, or a pair (features, classes)")
    return examples_of("the test set", pair[0], pair[1], order)


def write_arrays(folder: Path, xs: Any, ys: Any, pool: Any, test: Any, truth: Any) -> dict[str, Any]:
    """Arrays become feature files, so that they are read just as a workspace's data is.

    Returns the parameters that name those files. `test` and `truth` may be files already.
    """
    if xs is not None and ys is None:
        raise InputError("give `ys`, the class of each row of `xs`")
    source = None if xs is None else examples_of("xs", xs, ys)
    if source:
        source_classes(source.domain)  # Checked here, where its messages say `xs`.
    target = examples_of("the pool", pool, order=source.domain.columns if source else ())
    if not isinstance(test, str | PathLike | None):
        test = read_test_set(test, target.domain.columns)
    if not isinstance(truth, str | PathLike | None):
        truth = examples_of("the pool", pool, truth)
    return {
        f"data.{role}": _write(folder / f"{role}.npz", given) if isinstance(given, Embedded) else given
        for role, given in {"source": source, "target": target, "test": test, "truth": truth}.items()
        if given is not None
    }


def _write(path: Path, examples: Embedded) -> Path:
    texts = {"labels": examples.domain.labels, "columns": examples.domain.columns}
    arrays = {key: np.array(names) for key, names in texts.items() if names}
    path.parent.mkdir(exist_ok=True)
    np.savez(path, allow_pickle=False, features=examples.features, **arrays)
    return path

"""Feature files: .npz, .mat and .csv, one row an example."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adapt.data.columns import feature_names
from adapt.data.feature_csv import read_feature_csv
from adapt.utils.names import first_few
from serve.errors import InputError
from serve.utils.columns import column_order

FEATURE_KEYS = ("features", "fts", "fea")
LABEL_KEYS = ("labels", "label", "gnd")
ID_KEYS = ("ids", "id")
COLUMNS_KEY = "columns"
LABEL_CODES = re.compile(r"target|(label|class|category|target)[ _-]?(id|idx|index|code|num(ber)?)", re.I)


@dataclass(frozen=True)
class FeatureFile:
    path: Path
    features: NDArray[np.float32]
    ids: list[str]
    labels: list[str] | None
    """An example with no label has the empty string."""
    row_numbers: Sequence[int]
    """What messages call each row: from 0 in an array, as a spreadsheet shows it in a table."""
    columns: list[str]
    """The features' names. Empty unless the file gives them."""

    def in_order(self, columns: Sequence[str], owner: str = "the source") -> Self:
        """With its columns matched by name to `owner`'s. Where either has no names, position decides."""
        if not columns or self.columns == list(columns):
            return self
        if not self.columns:
            return replace(self, columns=list(columns)) if len(columns) == self.features.shape[1] else self
        order = column_order(self.columns, columns, self.path, owner)
        return replace(self, features=self.features.take(order, axis=1), columns=list(columns))

    def place(self, row: int) -> str:
        return f"{self.path}, row {self.row_numbers[row]}"

    def require_finite(self) -> None:
        rows = np.flatnonzero(~np.isfinite(self.features).all(axis=1))
        if len(rows):
            raise InputError(
                f"{self.place(rows[0])}: a feature is missing or not finite (NaN, infinite or too large for "
                f"float32); correct or remove such rows ({len(rows)} in all)"
            )


def read_feature_file(path: Path, *, with_labels: bool = True) -> FeatureFile:
    """The file's rows. Non-finite values are kept, since a caller may want to fail only their rows."""
    if not path.is_file():
        raise InputError(f"{path} does not exist; check the path")
    if path.suffix.lower() in (".npz", ".mat"):
        wanted = (*FEATURE_KEYS, *ID_KEYS, COLUMNS_KEY, *(LABEL_KEYS if with_labels else ()))
        arrays = _read_npz(path, wanted) if path.suffix.lower() == ".npz" else _read_mat(path)
        names = np.ravel(arrays.get(COLUMNS_KEY, ())).tolist()
        return from_arrays(path, arrays, (), list(map(_text, names)), with_labels=with_labels)
    return from_arrays(path, *read_feature_csv(path), with_labels=with_labels)


def from_arrays(
    path: Path,
    arrays: Mapping[str, Any],
    row_numbers: Sequence[int] = (),
    columns: Sequence[object] = (),
    *,
    with_labels: bool = True,
) -> FeatureFile:
    """Check the arrays that an .npz file would hold. Messages call them `path`."""
    features = _features(path, arrays)
    if columns and len(columns) != features.shape[1]:
        raise InputError(
            f"{path} has {features.shape[1]} features, but {len(columns)} column names; give one each"
        )
    rows = range(len(features))
    file = FeatureFile(
        path,
        features,
        ids=_texts(path, arrays, ID_KEYS, len(rows)) or [str(row) for row in rows],
        labels=_texts(path, arrays, LABEL_KEYS, len(rows)) if with_labels else None,
        row_numbers=row_numbers or rows,
        columns=feature_names(columns),
    )
    _check_ids(file)
    _check_no_labels_among_features(file)
    # A data frame numbers the columns that have no names.
    numbers = [str(column) for column in range(features.shape[1])]
    return replace(file.in_order(numbers), columns=[]) if set(file.columns) == set(numbers) else file


def _check_no_labels_among_features(file: FeatureFile) -> None:
    for column, name in enumerate(file.columns if file.labels else ()):
        if LABEL_CODES.fullmatch(name):
            values, labels = file.features[:, column].tolist(), file.labels or []
            pairs = set(zip(values, labels, strict=True))
            if 1 < len(set(labels)) == len(set(values)) == len(pairs) < len(labels):
                raise InputError(
                    f"{file.path}: the column {name!r} repeats the labels, and would be a feature; remove it"
                )


def _read_npz(path: Path, wanted: Sequence[str]) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {key.lower(): archive[key] if key.lower() in wanted else None for key in archive}
    except Exception as error:  # A damaged archive raises many types.
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds Python objects, which are not safe to load; save the features as numbers in "
                "rows of equal length, and labels, ids and columns with .astype(str)"
            ) from None
        raise InputError(f"{path} is not a whole .npz file ({error}); write it with numpy.savez") from None


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat
    from scipy.sparse import issparse

    try:
        variables = loadmat(path)
    except Exception as error:  # As above.
        raise InputError(f"{path} cannot be read ({error}); save it in MATLAB with the option -v7") from None
    return {
        key.lower(): value.toarray() if issparse(value) else value
        for key, value in variables.items()
        if not key.startswith("__")
    }


def _features(path: Path, arrays: Mapping[str, Any]) -> NDArray[np.float32]:
    try:
        values = next((np.asarray(arrays[key]) for key in FEATURE_KEYS if key in arrays), None)
    except ValueError:
        raise InputError(f"{path}: the rows of features must all have the same length") from None
    if values is None:
        raise InputError(
            f"{path} needs an array named 'features', but has {first_few(list(arrays)) or 'none'}"
        )
    if values.size == 0:
        raise InputError(
            f"{path} holds no features; it needs one row of numbers for each example. "
            "If it is a table of images, name its columns with --file-column and --label-column"
        )
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            f"{path}: the features must be real numbers, one row an example (N×D), "
            f"but have shape {values.shape} and type {values.dtype}"
        )
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, dtype=np.float32)


def _texts(path: Path, arrays: Mapping[str, Any], keys: Sequence[str], count: int) -> list[str] | None:
    key = next((key for key in keys if key in arrays), None)
    if key is None:
        return None
    values = np.asarray(arrays[key])
    if values.size != count or max(values.shape, default=1) != count:
        raise InputError(
            f"{path} has {count} rows of features, but its {key!r} has shape {values.shape}; "
            "it needs one for each row"
        )
    return [_text(value) for value in values.ravel().tolist()]


def _text(value: object) -> str:
    match value:
        case np.ndarray():  # A MATLAB cell.
            return "".join(map(_text, value.ravel().tolist()))
        case None:
            return ""
        case bytes():
            return value.decode(errors="backslashreplace").strip()
        case float() if np.isnan(value):
            return ""
        case float() if value.is_integer():
            return str(int(value))
    return str(value).strip()


def _check_ids(file: FeatureFile) -> None:
    first_rows: dict[str, int] = {}
    for row, name in enumerate(file.ids):
        if not name:
            raise InputError(f"{file.place(row)}: the id is empty; give every row an id, or none")
        if (first := first_rows.setdefault(name, row)) != row:
            raise InputError(
                f"{file.place(first)} and row {file.row_numbers[row]} have the same id {name!r}; "
                "give each row its own"
            )

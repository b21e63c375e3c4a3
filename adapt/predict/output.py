"""The table of predictions, written as it comes: CSV or Parquet, here or in S3."""

import shutil
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple, cast

import numpy as np

from adapt.data.cache import cache_dir
from adapt.data.tables import write_table
from adapt.utils.once import fingerprint
from adapt.utils.storage import S3_ADVICE, explaining_failure, is_remote
from adapt.utils.streams import chunks
from serve.errors import InputError
from serve.utils.files import atomic, file_digest, write_whole

ROWS_PER_GROUP = 65_536
OTHER_FORMATS = (".json", ".jsonl", ".ods", ".tsv", ".xls", ".xlsx")


class PredictionRow(NamedTuple):
    label: str | None = None
    unknown: bool | None = None
    known_score: float | None = None
    query_score: float | None = None
    error: str | None = None
    certainty: float | None = None
    review: bool | None = None


COLUMNS = ("id", *PredictionRow._fields)
OWN_HEADERS = (COLUMNS, COLUMNS[: COLUMNS.index("certainty")])
"""Tables from version 0.1.0 have the second."""

Row = tuple[str, PredictionRow]


def check_output(output: Path) -> None:
    """Refuse now what would otherwise fail after all the work."""
    if output.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"`predict` writes no {output.suffix} file; name a .csv or .parquet file")
    if _is_parquet(output) and find_spec("pyarrow") is None:
        raise InputError(f"{output} needs the extra `parquet`; install Acclimate again with it")
    if is_remote(output):
        with explaining_failure(f"cannot write {output}", S3_ADVICE):
            cast(Any, output).fs.call_s3("head_bucket", Bucket=output.drive)
    if output.exists() and not output.is_file():
        raise InputError(f"--output {output} is not a file; name one, such as predictions.csv")


def require_replaceable(output: Path) -> None:
    """It is absent, empty or earlier predictions. Anything else may be a person's work."""
    if not _is_predictions(output):
        raise InputError(
            f"--output {output} exists, and `predict` did not write it as it is; move it, or name another"
        )
    if _was_edited(output):
        raise InputError(f"--output {output} was edited after `predict` wrote it; move it, or name another")


def _is_predictions(output: Path) -> bool:
    if not output.exists() or not output.stat().st_size:
        return True
    with explaining_failure(f"cannot read {output}", "name another file"), output.open("rb") as file:
        if not _is_parquet(output):
            return file.readline().rstrip() in [",".join(header).encode() for header in OWN_HEADERS]
        import pyarrow.parquet

        try:
            return tuple(pyarrow.parquet.read_schema(file).names) in OWN_HEADERS
        except pyarrow.ArrowInvalid:
            return False


def _was_edited(output: Path) -> bool:
    """Since `predict` wrote it, as far as the cache remembers."""
    if is_remote(output) or not (output.is_file() and output.stat().st_size and _receipt(output).is_file()):
        return False
    return _receipt(output).read_text() != file_digest(output)


def note_written(output: Path) -> None:
    if not is_remote(output):
        write_whole(_receipt(output), file_digest(output))


def _receipt(output: Path) -> Path:
    return cache_dir() / "predictions-v1" / f"{fingerprint(str(output.resolve()))}.sha256"


def write_rows(output: Path | None, rows: Iterable[Row]) -> None:
    """The file appears whole or not at all. None is standard output."""
    if output and is_remote(output):
        _upload(output, rows)
    elif output and _is_parquet(output):
        _write_parquet(output, rows)
    else:
        write_table(output, COLUMNS, map(_cells, rows))


def _is_parquet(output: Path) -> bool:
    return output.suffix.lower() == ".parquet"


def _cells(row: Row) -> Sequence[object]:
    name, answer = row
    # As float32, a score is written with the digits that it has and no more.
    cells = (np.float32(cell) if isinstance(cell, float) else cell for cell in answer)
    return name, *(
        "" if cell is None else str(cell).lower() if isinstance(cell, bool) else cell for cell in cells
    )


def _write_parquet(output: Path, rows: Iterable[Row]) -> None:
    import pyarrow.parquet

    types = ("string", "string", "bool", "float32", "float32", "string", "float32", "bool")
    schema = pyarrow.schema(zip(COLUMNS, types, strict=True))
    with atomic(output) as temporary, pyarrow.parquet.ParquetWriter(temporary, schema) as writer:
        for group in chunks(((name, *answer) for name, answer in rows), ROWS_PER_GROUP):
            writer.write_table(pyarrow.table(list(zip(*group, strict=True)), schema=schema))


def _upload(output: Path, rows: Iterable[Row]) -> None:
    """Through a local file, since a stream that is closed on an error would publish half a table."""
    remote = cast(Any, output)
    local = Path(mkdtemp(prefix="acclimate-"), output.name)
    try:
        write_rows(local, rows)
    except BaseException:
        shutil.rmtree(local.parent)
        raise
    with explaining_failure(f"cannot write {output}", f"{S3_ADVICE}. The table is kept in {local}"):
        remote.fs.put_file(str(local), remote.path)
    shutil.rmtree(local.parent)

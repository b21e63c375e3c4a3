"""`acclimate predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from adapt.workspace import layout
from serve.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="An exported model.")],
    # Text, since Path would make `s3:/bucket` of a URL.
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH", help="Images, folders, image lists or feature files; or s3://…"),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Write a .csv or .parquet file, here or at s3://…, and print no rows."
        ),
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA where it is available.")
    ] = "auto",
    cluster: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Run on the Ray cluster with this head.")
    ] = None,
) -> None:
    """Name each image's class, or say that it is unknown. Needs no server."""
    from adapt.predict.batch import write_predictions
    from adapt.predict.output import check_output, require_replaceable
    from adapt.utils.storage import as_path, is_remote

    if model.is_dir():
        raise InputError(
            f"{model} is a folder; give the model's file first, as in "
            "`acclimate predict model_store/candidate/model.onnx photos/`"
        )
    inputs = [as_path(path) for path in paths]
    table = as_path(output) if output else None
    if table:
        check_output(table)
        if table.resolve() in {path.resolve() for path in (model, *inputs)}:
            raise InputError(f"--output {output} would overwrite an input; name another file")
        if not is_remote(table) and _holds_own_work(table):
            raise InputError(f"--output {output} would overwrite a workspace's own file; name another")
        require_replaceable(table)
    write_predictions(model, inputs, table, device, cluster)


def _holds_own_work(path: Path) -> bool:
    path = path.resolve()
    roots = (folder for folder in list(path.parents)[:2] if (folder / layout.PARAMS).is_file())
    return any(
        path == root / own for root in roots for own in (layout.LABELS, layout.TO_LABEL, layout.PARAMS)
    )

"""`acclimate predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from serve.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="An exported model.")],
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="Images, folders, image lists or feature files.")
    ],
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write here, and not to standard output.")
    ] = None,
    device: Annotated[
        Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes CUDA where it is available.")
    ] = "auto",
) -> None:
    """Name each image's class, or say that it is unknown. Needs no server."""
    from adapt.prediction import write_predictions
    from serve.model import Model

    if output and output.exists():
        if not output.is_file():
            raise InputError(f"--output {output} is not a file; name one, such as predictions.csv")
        if output.resolve() in {path.resolve() for path in (model, *paths)}:
            raise InputError(f"--output {output} would overwrite an input; name another file")
    write_predictions(Model(model, device), paths, output)

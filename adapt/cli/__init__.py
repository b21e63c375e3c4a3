"""The `acclimate` command. Each command imports its heavy parts when it runs, so `--help` is quick."""

import gc
import os
import sys
from typing import Annotated

import typer

from adapt.cli.add import add
from adapt.cli.benchmark import benchmark
from adapt.cli.classes import classes
from adapt.cli.doctor import doctor
from adapt.cli.gateway import gateway
from adapt.cli.init import init
from adapt.cli.label import label
from adapt.cli.labels import labels
from adapt.cli.predict import predict
from adapt.cli.releases import deploy, releases, rollback
from adapt.cli.score import score
from adapt.cli.serve import serve
from adapt.cli.stage import stage
from adapt.cli.status import status
from adapt.utils.console import console, print_messages
from adapt.utils.storage import needs_no_traceback
from serve.utils.cores import usable_cores

app = typer.Typer(
    help="Adapt an image classifier to new images with few labels, and serve it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Typer's boxed help shows a flag as if it took a value.
)
for command in (
    init,
    label,
    status,
    add,
    predict,
    serve,
    deploy,
    rollback,
    releases,
    doctor,
    gateway,
    score,
    stage,
):
    # Else the list of commands cuts each summary off at the line's end.
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)
app.add_typer(classes, name="classes")
app.add_typer(labels, name="labels")
app.add_typer(benchmark, name="benchmark")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"acclimate {version('acclimate')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    print_messages()


def main() -> None:
    gc.set_threshold(100_000)  # Imports make many lasting objects, and collecting among them is wasted.
    # PyTorch and NumPy would start a thread for each core, whatever a container's CPU quota.
    if (cores := usable_cores()) < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))
    try:
        app()
    except Exception as error:
        if not needs_no_traceback(error):
            raise
        console.print(f"Error: {error}", style="red")
        sys.exit(1)

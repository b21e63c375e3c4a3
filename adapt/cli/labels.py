"""`acclimate labels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from serve.errors import InputError

if TYPE_CHECKING:
    from adapt.labeling.merge import OnConflict

# Label Studio's own client reads the same two.
URL_VARIABLE = "LABEL_STUDIO_URL"
TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"

Url = Annotated[str, Option("--url", metavar="URL", envvar=URL_VARIABLE, help="Label Studio's address.")]
Token = Annotated[
    str, Option("--token", metavar="TOKEN", envvar=TOKEN_VARIABLE, help="A personal access or legacy token.")
]
Project = Annotated[
    str | None, Option(metavar="NAME", help="A title or a number.", show_default="Acclimate: <this folder>")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace answers in labels.csv that differ.")]
Keep = Annotated[bool, Option("--keep", help="Leave answers in labels.csv that differ, and add the rest.")]

labels = Typer(help="Send the batch to a labeling tool, and bring answers back.", no_args_is_help=True)


@labels.command("import")
def import_files(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="An id,label table, or a Label Studio or CVAT export.")
    ],
    overwrite: Overwrite = False,
    keep: Keep = False,
) -> None:
    """Add the answers in one or more files to labels.csv."""
    from adapt.labeling.importing import add_answers, read_entries
    from adapt.labeling.pool import Pool

    on_conflict, pool = _on_conflict(overwrite, keep), Pool.load()
    entries = [entry for file in files for entry in read_entries(file)]
    origin = str(files[0]) if len(files) == 1 else f"{len(files)} files"
    add_answers(entries, origin, pool, on_conflict)


@labels.command()
def push(url: Url, token: Token, project: Project = None) -> None:
    """Send the batch to Label Studio, with the model's guesses. The project is made if need be."""
    from adapt.labeling import studio
    from adapt.labeling.pool import Pool

    with studio.connect(url, token) as server:
        studio.push(server, project, Pool.load())


@labels.command()
def pull(
    url: Url, token: Token, project: Project = None, overwrite: Overwrite = False, keep: Keep = False
) -> None:
    """Add Label Studio's answers to labels.csv."""
    from adapt.labeling import studio
    from adapt.labeling.importing import add_answers
    from adapt.labeling.pool import Pool

    on_conflict, pool = _on_conflict(overwrite, keep), Pool.load()
    with studio.connect(url, token) as server:
        entries, origin = studio.pull(server, project)
    add_answers(entries, origin, pool, on_conflict)


@labels.command()
def export(
    format: Annotated[Literal["cvat", "fiftyone"], Option(help="The tool to write for.")],
    output: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder.", show_default="reports/FORMAT-round-N")
    ] = None,
) -> None:
    """Write the batch as a folder for CVAT or FiftyOne. It holds the images and the model's scores."""
    from adapt.labeling import exporting

    exporting.export(format, output)


def _on_conflict(overwrite: bool, keep: bool) -> "OnConflict":
    if overwrite and keep:
        raise InputError("give --overwrite or --keep, not both")
    return "overwrite" if overwrite else "keep" if keep else "refuse"

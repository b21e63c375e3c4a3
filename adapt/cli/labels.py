"""`acclimate labels`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from adapt.utils.console import say
from serve.errors import InputError

if TYPE_CHECKING:
    from adapt.labeling.pool import Pool
    from adapt.workspace.answers import AnswerStore, OnConflict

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
Ids = Annotated[list[str] | None, Argument(metavar="[ID]...", help="Only these.", show_default="all")]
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

    on_conflict, pool = _on_conflict(overwrite, keep), _pool()
    entries = [entry for file in files for entry in read_entries(file, pool.classes)]
    origin = str(files[0]) if len(files) == 1 else f"{len(files)} files"
    add_answers(entries, origin, pool, on_conflict)


@labels.command()
def push(url: Url, token: Token, project: Project = None) -> None:
    """Send the batch to Label Studio, with the model's guesses. The project is made if need be."""
    from adapt.labeling import studio

    with studio.connect(url, token) as server:
        studio.push(server, project, _pool())


@labels.command()
def pull(
    url: Url, token: Token, project: Project = None, overwrite: Overwrite = False, keep: Keep = False
) -> None:
    """Add Label Studio's answers to labels.csv."""
    from adapt.labeling import studio
    from adapt.labeling.importing import add_answers

    on_conflict, pool = _on_conflict(overwrite, keep), _pool()
    with studio.connect(url, token) as server:
        entries, origin = studio.pull(server, project, pool.classes)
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

    exporting.export(_pool(), format, output)


@labels.command()
def restore(ids: Ids = None) -> None:
    """Bring back answers that have vanished from labels.csv, as they may after `git checkout`."""
    restored = _store().restore(ids or ())
    say(f"Answers restored: {len(restored)}." if restored else "No answer has vanished.")


@labels.command()
def forget(ids: Ids = None) -> None:
    """Confirm that you deleted answers from labels.csv, or changed them back, on purpose."""
    forgotten = _store().forget(ids or ())
    say(f"Answers forgotten: {len(forgotten)}." if forgotten else "No answer has vanished.")


def _store() -> "AnswerStore":
    from adapt.workspace.answers import AnswerStore
    from adapt.workspace.root import Workspace

    Workspace().params()  # It stops with a clear message outside a workspace.
    return AnswerStore(Workspace())


def _pool() -> "Pool":
    from adapt.labeling.pool import Pool
    from adapt.workspace.root import Workspace

    return Pool.load(Workspace())


def _on_conflict(overwrite: bool, keep: bool) -> "OnConflict":
    if overwrite and keep:
        raise InputError("give --overwrite or --keep, not both")
    return "overwrite" if overwrite else "keep" if keep else "refuse"

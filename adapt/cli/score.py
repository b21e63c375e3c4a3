"""`acclimate score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from adapt.workspace.layout import STATE
from serve.errors import InputError

KEY_VARIABLE = "ACCLIMATE_KEY"


def score(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Images, at any depth.")],
    url: Annotated[
        str, Option("--url", metavar="URL", help="`acclimate serve`, or a gateway.")
    ] = "http://127.0.0.1:8080",
    select: Annotated[int, Option(metavar="N", min=0, help="How many to pick for labeling.")] = 10,
    key: Annotated[
        str | None,
        Option(
            "--key", metavar="KEY", envvar=KEY_VARIABLE, help="Not needed for this workspace's own server."
        ),
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write here, and not to standard output.")
    ] = None,
) -> None:
    """Score a folder of any size with a served model, and pick the images most worth labelling."""
    from adapt.labeling.query_client import connect
    from adapt.labeling.scoring import score_folder

    if output and output.exists():
        raise InputError(f"--output {output} is there already, and may hold answers; name another file")
    with connect(url, key, STATE) as client:
        score_folder(folder, client, select, output)

"""`acclimate deploy`, `rollback` and `releases`."""

from typing import Annotated

from typer import Argument, Option

from adapt.utils.console import say, warn
from adapt.workspace import layout
from serve.errors import InputError


def deploy(
    force: Annotated[bool, Option("--force", help="Skip the check for a worse or ruined model.")] = False,
    test: Annotated[
        str | None, Option(metavar="PATH", help="Compare on this labelled set, in place of `data.test`.")
    ] = None,
) -> None:
    """Release the candidate, and swap it into this workspace's running servers."""
    from adapt.deploy import releasing
    from adapt.workspace.root import Workspace

    releasing.deploy(Workspace(), test, force=force)


def rollback(
    version: Annotated[str | None, Argument(help="By default, the one before the live one.")] = None,
) -> None:
    """Make an earlier release live again, in the running servers too."""
    from adapt.deploy import releasing
    from adapt.workspace.root import Workspace

    releasing.roll_back(Workspace(), version)


def releases() -> None:
    """List the released versions with their figures, newest first."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    from adapt.deploy import releasing
    from adapt.workspace.root import Workspace
    from serve.releases.record import Record
    from serve.server.swap import strays

    releasing.require_a_model(workspace := Workspace())
    record = Record.load(workspace / layout.RELEASE_RECORD)
    if not record.releases:
        say("Nothing is released yet; `acclimate deploy` releases the candidate.")
        return
    numbers = (Column(title, justify="right") for title in ("labels", "unknown", "accuracy", "HOS"))
    table = Table("version", "", "released (UTC)", *numbers, "scored on", box=SIMPLE_HEAD, show_edge=False)
    for name, entry in reversed(record.releases.items()):
        figures = entry.figures
        shares = (figures.called_unknown, figures.accuracy, figures.hos)
        audit = f"audit of {figures.audited or 'the pool'} at that time"
        table.add_row(
            name,
            "live" if name == record.live else "",
            f"{entry.released:%Y-%m-%d %H:%M}",
            "" if figures.labels is None else str(figures.labels),
            *("" if share is None else f"{share:.1f}" for share in shares),
            audit if figures.scored_on == "audit" else figures.scored_on,
        )
    # A version that was cut to fit the terminal could not be given to `rollback`.
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)
    try:
        if lines := strays(releasing.servers(workspace), record.live):
            warn(f"{'; '.join(lines)}. If no swap is under way, `acclimate rollback {record.live}` fixes it.")
    except InputError as error:
        warn(str(error))

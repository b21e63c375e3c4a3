"""`acclimate add`."""

from typing import Annotated

from typer import Argument, Option

from adapt.utils.console import say
from serve.errors import InputError


def add(
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Whatever --target takes.", show_default=False)
    ] = None,
    captured: Annotated[bool, Option("--captured", help="Add what `serve --capture` has kept.")] = False,
) -> None:
    """Add new images to the pool. Every answer is kept."""
    from adapt.workspace import adding
    from adapt.workspace.root import Workspace

    if not (paths or captured):
        raise InputError("name the new images' folder, or give --captured")
    (workspace := Workspace()).params()  # It stops with a clear message outside a workspace.
    before, after = adding.add_targets(workspace, paths or [], captured)
    grown = f"has grown from {before:,} to" if after > before else "has"
    say(f"The pool {grown} {after:,} distinct examples. Next: run `acclimate label`, or `dvc repro`.")
    if after > before and workspace.params().query.audit:
        say("The audit follows the pool, so it may have new questions. Answer those before you deploy.")

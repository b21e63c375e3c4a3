"""`acclimate label`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option


def label(
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="On 127.0.0.1.", show_default="the first free one from 8700"),
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Label in the browser, while the model learns from each answer."""
    from adapt.workbench import launch
    from adapt.workspace.root import Workspace

    launch.run(Workspace(Path.cwd()), port, open_browser=not no_browser)
    os._exit(0)  # Every answer is on disk, and Python would wait for a fit that nobody needs.

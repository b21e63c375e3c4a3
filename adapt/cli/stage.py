"""`acclimate stage`."""

from typing import Annotated

import typer

from adapt.workspace import layout
from serve.errors import InputError


def stage(name: Annotated[str, typer.Argument(metavar="NAME", help="A stage of dvc.yaml.")]) -> None:
    """Run one stage of the pipeline. `dvc repro` calls this."""
    from adapt.config.params import load_params
    from adapt.stages import STAGES
    from adapt.stages.running import run_stage
    from adapt.utils.names import suggestion

    if name not in list(STAGES):
        raise InputError(f"{name!r} is not a stage. {suggestion(name, STAGES)}")
    run_stage(name, load_params(layout.PARAMS))

"""Joins the backbone and the head into one ONNX file."""

from adapt.config.params import Params
from adapt.export.assembly import export_model
from adapt.utils.console import say
from adapt.workspace import layout
from adapt.workspace.dvc_lock import drop_superseded_model
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    export_model(workspace / layout.FINAL, workspace / layout.BACKBONE, model := workspace / layout.MODEL)
    drop_superseded_model(workspace)
    say(f"Wrote {layout.MODEL} ({model.stat().st_size / 1e6:.1f} MB).")

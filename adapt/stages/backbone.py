"""Prepares the backbone, and pins the revision of its weights. Feature files need none."""

from adapt.active.preparation import Preparation
from adapt.config.params import Params
from adapt.workspace.fingerprints import pin_revision
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    target = workspace.manifest("target")
    assert target is not None
    Preparation(params, workspace, workspace).backbone(workspace.manifest("source"), target)
    pin_revision(workspace, workspace)

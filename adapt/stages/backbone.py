"""Chooses and prepares the backbone, and pins the revision of its weights. Feature files need none."""

from adapt.active.preparation import Preparation
from adapt.config.params import Params
from adapt.workspace.answers import AnswerStore
from adapt.workspace.fingerprints import pin_revision
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    inputs = workspace.pulled()
    preparation = Preparation(params, inputs, workspace, workspace)
    preparation.backbone(preparation.choice(AnswerStore(workspace).read(inputs.classes)))
    pin_revision(workspace, workspace)

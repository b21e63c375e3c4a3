"""Chooses and prepares the backbone, and records it in backbone.lock. Feature files need none."""

from adapt.active.preparation import Preparation
from adapt.config.params import Params
from adapt.workspace.answers import AnswerStore
from adapt.workspace.backbone_lock import BackboneLock, lock_backbone
from adapt.workspace.root import Workspace


def run(params: Params) -> None:
    workspace = Workspace()
    inputs = workspace.pulled()
    preparation = Preparation(params, inputs, workspace, workspace)
    labels, earlier = (
        AnswerStore(workspace).read(inputs.classes),
        BackboneLock.of(workspace).choice_for(params),
    )
    preparation.backbone(choice := preparation.choice(labels, earlier))
    lock_backbone(workspace, workspace, params, choice)

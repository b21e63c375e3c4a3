"""Computes each example's features once, with the graph that will serve them."""

from adapt.config.params import Params
from adapt.workspace import layout
from adapt.workspace.features import write_features
from adapt.workspace.root import ROLES, Workspace, write_nothing


def run(params: Params) -> None:
    workspace = Workspace()
    for role in ROLES:
        if domain := workspace.manifest(role):
            write_features(workspace / layout.FEATURES / role, domain, params, workspace)
        else:
            write_nothing(workspace / layout.FEATURES / role)

"""Computes each example's features once, with the graph that will serve them."""

from adapt.config.params import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed_into
from adapt.workspace import layout
from adapt.workspace.root import ROLES, Workspace, write_nothing
from serve.inference.runtime import device_for_int8


def run(params: Params) -> None:
    for role in ROLES:
        folder = layout.FEATURES / role
        if (domain := Workspace().manifest(role)) is None:
            write_nothing(folder)
        elif domain.kind == "features":
            Embedded(domain, domain.features()).save(folder)
        else:
            device = device_for_int8(params.device) if layout.FP32_GRAPH.exists() else params.device
            embed_into(folder, domain, layout.SERVED_GRAPH, device, params.cluster)

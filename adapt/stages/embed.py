"""Computes each example's features once, with the graph that will serve them."""

from adapt import layout
from adapt.config import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed_into
from adapt.stages import handoff
from serve.runtime import device_for_int8


def run(params: Params) -> None:
    for role in handoff.ROLES:
        folder = layout.FEATURES / role
        if (domain := handoff.manifest(role)) is None:
            handoff.write_nothing(folder)
        elif domain.kind == "features":
            Embedded(domain, domain.features()).save(folder)
        else:
            device = device_for_int8(params.device) if layout.FP32_GRAPH.exists() else params.device
            embed_into(folder, domain, layout.SERVED_GRAPH, device, params.cluster)

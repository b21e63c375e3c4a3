"""Computes each example's features once, with the graph that will serve them."""

from adapt import layout
from adapt.config import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed_into
from adapt.inputs import check_test_size
from adapt.stages import handoff
from serve.runtime import device_for_int8


def run(params: Params) -> None:
    sizes = {}
    for role in handoff.ROLES:
        folder = layout.FEATURES / role
        if (domain := handoff.manifest(role)) is None:
            handoff.write_nothing(folder)
        elif domain.kind == "features":
            examples = Embedded(domain, domain.features())
            examples.save(folder)
            sizes[role] = examples.features.shape[1]
        else:
            device = device_for_int8(params.device) if layout.FP32_GRAPH.exists() else params.device
            sizes[role] = embed_into(folder, domain, layout.SERVED_GRAPH, device, params.cluster)
    if "test" in sizes:
        check_test_size(sizes["test"], sizes["target"])

"""Computes each example's features once, with the graph that will serve them."""

from adapt import layout
from adapt.config import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed_into
from adapt.inputs import check_test_size
from adapt.stages import handoff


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
            graph = layout.BACKBONE / layout.BACKBONE_GRAPH
            sizes[role] = embed_into(folder, domain, graph, params.device, params.cluster)
    if "test" in sizes:
        check_test_size(sizes["test"], sizes["target"])

"""Computes each example's features once, with the graph that will serve them."""

from adapt import layout
from adapt.config import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.inputs import check_test_size
from adapt.stages import handoff


def run(params: Params) -> None:
    sizes = {}
    for role in handoff.ROLES:
        if (domain := handoff.manifest(role)) is None:
            handoff.write_nothing(layout.FEATURES / role)
            continue
        if domain.kind == "features":
            examples = Embedded(domain, domain.features())
        else:
            examples = Embedded(*embed(domain, layout.BACKBONE / layout.BACKBONE_GRAPH, params.device))
        examples.save(layout.FEATURES / role)
        sizes[role] = examples.features.shape[1]
    if "test" in sizes:
        check_test_size(sizes["test"], sizes["target"])

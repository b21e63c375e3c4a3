"""Computes each example's features once, with the graph that will serve them."""

from adapt import layout
from adapt.config import Params
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.stages import handoff
from serve.errors import InputError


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
    if sizes.get("test", sizes["target"]) != sizes["target"]:
        raise InputError(
            f"the test set has {sizes['test']} features and the target {sizes['target']}; "
            "compute both in the same way"
        )

"""A domain's features, computed with the graph that will serve them, and made ready for scoring."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adapt.config.params import Params
from adapt.data.domains import Domain
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed, embed_into
from adapt.export.agreement import AGREEMENT_FILE
from adapt.utils.names import SKIP_NAME
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.inference.runtime import Device, device_for_int8


def write_features(folder: Path, domain: Domain, params: Params, prepared: Workspace) -> None:
    """What `Embedded.load` reads. `prepared` holds the backbone."""
    if domain.kind == "features":
        Embedded(domain, domain.features()).save(folder)
        return
    device = device_for(prepared / layout.BACKBONE, params)
    embed_into(folder, domain, prepared / layout.SERVED_GRAPH, device, params.cluster)


def embedded(domain: Domain, name: str, params: Params, prepared: Workspace) -> Embedded:
    """Its features stay on disk, in `prepared` under `name`."""
    write_features(folder := prepared / layout.FEATURES / name, domain, params, prepared)
    examples = Embedded.load(folder)
    assert examples is not None
    return examples


def device_for(graphs: Path, params: Params) -> Device:
    """Where the backbone's graph in this folder runs."""
    return device_for_int8(params.device) if (graphs / AGREEMENT_FILE).exists() else params.device


def features_under(graphs: Path, examples: Embedded, params: Params) -> NDArray[np.float32]:
    """The stored features are the frozen backbone's. A fine-tuned one in `graphs` computes them anew."""
    tuned = graphs / layout.BACKBONE_GRAPH
    return (
        embed(examples.domain, tuned, device_for(graphs, params))[1] if tuned.exists() else examples.features
    )


def with_truth(target: Embedded, truth: Mapping[str, str]) -> Embedded:
    """The target as a labelled set. What `truth` does not cover is skipped."""
    labels = [truth.get(name, SKIP_NAME) for name in target.domain.ids] if truth else None
    return Embedded(target.domain.model_copy(update={"labels": labels}), target.features)

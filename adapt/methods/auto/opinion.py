"""What the source says of the pool. It reads only the source model, so `auto` needs no source data."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import normalize

from adapt.methods.auto.space import Space, compressed
from adapt.models.network import evidence_of
from adapt.models.source import SourceClassifier

MEANS_SHARE = 0.4
MEANS_TEMPERATURE = 0.05


class Opinion(NamedTuple):
    probabilities: Tensor | None
    """N×K. None where the source's features are of another size."""
    directions: Tensor
    """K×E: where each class lies in the pool's space. Zeros for a class that the source cannot place."""


def source_opinion(source: SourceClassifier, space: Space, pool: Tensor) -> Opinion:
    """The source model's probabilities, mixed with those of the nearest class mean."""
    directions = pool.new_zeros(len(source.class_means), space.projection.shape[1])
    if source.feature_size != pool.shape[1]:
        return Opinion(None, directions)
    seen, offsets, shift = _class_offsets(source, space)
    nearest = (space(space.centred(pool)) @ space(offsets).T / MEANS_TEMPERATURE).softmax(dim=1)
    probabilities = evidence_of(source, pool).probabilities
    probabilities[:, seen] = probabilities[:, seen].lerp(nearest, MEANS_SHARE)
    # The centres differ by the change of domain, which moves the classes, and by the pool's other
    # classes, which do not.
    directions[seen] = space(offsets - shift / 2)
    return Opinion(probabilities, directions)


def _class_offsets(source: SourceClassifier, space: Space) -> tuple[Tensor, Tensor, Tensor]:
    """Which classes the source has, their offsets from its centre, and the pool's offset from it."""
    if source.imported:  # It has no class means, and a linear head's rows point the same ways.
        seen = source.head.length > 0
        rows = normalize(source.head.weight[seen], dim=1)
        return seen, rows - rows.mean(dim=0), rows.new_zeros(rows.shape[1])
    seen = source.class_means.any(dim=1)
    means = compressed(source.class_means[seen]) * source.class_means[seen].norm(dim=1, keepdim=True)
    return seen, means - means.mean(dim=0), space.centre - means.mean(dim=0)

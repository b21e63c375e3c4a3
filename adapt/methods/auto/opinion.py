"""What the source says of the pool. It reads only the source model, so `auto` needs no source data."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from adapt.methods.auto.formulas import ramp, temperature_scale
from adapt.methods.auto.space import Space, compressed
from adapt.models.network import evidence_of
from adapt.models.source import SourceClassifier

MEANS_SHARE = 0.4
MEANS_TEMPERATURE = 0.05
ONE_CLASS, MANY_CLASSES = 0.2, 0.45
"""A pool's variance between classes, as a share of the source's."""


class Layout(NamedTuple):
    """Where the source's classes lie among compressed features."""

    seen: Tensor
    """K: which classes the source has."""
    offsets: Tensor
    """Of those classes, from the source's centre."""
    centre: Tensor | None
    """None for a user's own linear head, which has no class means. Its rows point the same ways."""

    @classmethod
    def of(cls, source: SourceClassifier) -> Self:
        if source.imported:
            seen = source.head.length > 0
            rows = normalize(source.head.weight[seen], dim=1)
            return cls(seen, rows - rows.mean(dim=0), None)
        seen = source.class_means.any(dim=1)
        means = compressed(source.class_means[seen]) * source.class_means[seen].norm(dim=1, keepdim=True)
        return cls(seen, means - means.mean(dim=0), means.mean(dim=0))


class Opinion(NamedTuple):
    probabilities: Tensor | None
    """N×K. None where the source's features are of another size."""
    directions: Tensor
    """K×D: where each class lies from the space's centre. Zeros for a class that the source cannot place."""


def balanced_centre(layout: Layout, pool: Tensor) -> Tensor:
    """The pool's mean, which takes the change of domain away, unless it would take a class away too.

    Along the axes that tell the source's classes apart, a pool of one class hardly varies. There it keeps
    the source's centre.
    """
    points = compressed(pool)
    mean = points.mean(dim=0)
    if layout.centre is None:
        return mean
    axes = torch.linalg.svd(layout.offsets, full_matrices=False).Vh[: len(layout.offsets) - 1]
    between = layout.offsets.square().sum(dim=1).mean().clamp_min(1e-8)
    variety = (points @ axes.T).var(dim=0, correction=0).sum() / between
    narrow = 1 - ramp(variety, ONE_CLASS, MANY_CLASSES)
    return mean - narrow * (axes @ (mean - layout.centre)) @ axes


def space_and_opinion(source: SourceClassifier, pool: Tensor, whitening: float) -> tuple[Space, Opinion]:
    """The opinion mixes the source model's probabilities with those of the nearest class mean."""
    directions = pool.new_zeros(len(source.class_means), pool.shape[1])
    if source.feature_size != pool.shape[1]:
        return Space(pool, compressed(pool).mean(dim=0), directions, whitening), Opinion(None, directions)
    layout, probabilities = Layout.of(source), evidence_of(source, pool).probabilities
    centre = balanced_centre(layout, pool)
    # The centres differ by the change of domain, which moves the classes, and by the pool's other
    # classes, which do not.
    shift = 0 if layout.centre is None else centre - layout.centre
    directions[layout.seen] = normalize(layout.offsets - shift / 2, dim=1)
    space = Space(pool, centre, directions, whitening)
    temperature = MEANS_TEMPERATURE / temperature_scale(len(directions))
    nearest = (space(space.centred(pool)) @ space(layout.offsets).T / temperature).softmax(dim=1)
    probabilities[:, layout.seen] = probabilities[:, layout.seen].lerp(nearest, MEANS_SHARE)
    return space, Opinion(probabilities, directions)

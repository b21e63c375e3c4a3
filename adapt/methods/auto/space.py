"""The space in which `auto` compares images. It reads the source model, and never the source data."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.methods.auto.graph import NEIGHBOURS, nearest
from adapt.methods.auto.names import AGREEMENT, agreement, directions_of
from adapt.methods.source_only import Probe
from adapt.models.source import SourceClassifier
from adapt.training.optimisation import seeded

WIDTH = 384
SOURCE_WHITENING = 3.0
VARIETY = (0.2, 0.45)
"""A pool's variance between classes, as a share of the source's: with one class, and with many."""
COMPACTNESS = (0.2, 0.25)
"""The share of the source's variance that lies between its classes: if they are broad, and if compact."""


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """0 up to `start`, 1 from `end`, and linear between them."""
    return ((values - start) / (end - start)).clamp(0, 1)


def whitener(covariance: Tensor) -> Tensor:
    """(I + D·C)^(−1/2), up to a rotation. The larger the trace of C, the fuller the whitening."""
    values, vectors = torch.linalg.eigh(covariance)
    return vectors * (1 + len(values) * values.clamp_min(0)).rsqrt()


class Alignment(nn.Module):
    """Centres each domain on its own mean, and asks the source's classifier and the class names."""

    centre: Tensor
    shift: Tensor
    offsets: Tensor
    """K×D: where each class lies from the source's centre. Zeros for a class that nothing can place."""
    names: Tensor
    caution: float
    """From 0 to 1: how little it says that an image is unlike its class. It is 1 if the source's classes are
    broad, such as "plastic", or if the pool holds one class only."""

    def __init__(self, source: SourceClassifier, pool: Tensor, names: Tensor | None = None) -> None:
        super().__init__()
        unit, seen = normalize(pool, dim=1), source.head.length != 0
        centre, shift = unit.mean(dim=0), torch.zeros_like(unit[0])
        offsets, self.source, self.caution = unit.new_zeros(len(seen), len(centre)), None, 0.0
        if source.feature_size == len(centre) and not source.from_names:
            self.source = Probe(source) if source.probe.any() else source
            # A user's own linear head has no class means. Its rows point the same ways.
            means = (normalize(source.head.weight, dim=1) if source.imported else source.class_means)[seen]
            offsets[seen] = means - means.mean(dim=0)
            if not source.imported:
                centre, variety = pool_centre(unit, offsets[seen], means.mean(dim=0))
                nearest_classes = ((unit - centre) @ normalize(offsets[seen], dim=1).T).argmax(dim=1)
                one_class = variety == 0 and nearest_classes.bincount().max() > len(unit) / 2
                self.caution = 1.0 if one_class else 1 - float(compactness(offsets[seen], source.scatter))
                shift = means.mean(dim=0) - centre
        seen = offsets.any(dim=1)
        names = torch.zeros_like(offsets) if names is None else names - names.mean(dim=0)
        trust = ramp(agreement(names, offsets), *AGREEMENT) if seen.any() else 1
        if names.any() and trust > 0 and not seen.all():
            length = offsets[seen].norm(dim=1).mean() if seen.any() else 1
            offsets[~seen] = length * directions_of(names, unit, centre)[~seen]
        self.centre, self.shift, self.offsets = nn.Buffer(centre), nn.Buffer(shift), nn.Buffer(offsets)
        self.seen, self.names = nn.Buffer(seen.float()), nn.Buffer(trust * names)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The centred unit vectors, and N×K×2 logits of the source and of the names.

        Both are 0 on average, and the source's are 0 for a class that it lacks.
        """
        unit = normalize(features, dim=1)
        named = unit @ self.names.T
        logits = torch.zeros_like(named)
        if self.source is not None:
            moved = features + features.norm(dim=1, keepdim=True) * self.shift
            logits = (self.source(moved).probabilities + 1e-6).log()
            logits = (logits - logits @ normalize(self.seen, p=1, dim=0).unsqueeze(1)) * self.seen
        return normalize(unit - self.centre, dim=1), torch.stack([logits, named], dim=2)


def pool_centre(unit: Tensor, offsets: Tensor, source_centre: Tensor) -> tuple[Tensor, Tensor]:
    """The pool's mean, which takes the change of domain away, unless it would take a class away too.

    Along the axes that tell the source's classes apart, a pool of one class hardly varies. There it keeps
    the source's centre. It also gives the pool's variety, from 0 for one class to 1 for many.
    """
    mean, between = unit.mean(dim=0), offsets.square().sum(dim=1).mean().clamp_min(1e-8)
    axes = torch.linalg.svd(offsets, full_matrices=False).Vh[: len(offsets) - 1]
    variety = ramp((unit @ axes.T).var(dim=0, correction=0).sum() / between, *VARIETY)
    return mean - (1 - variety) * (axes @ (mean - source_centre)) @ axes, variety


def compactness(offsets: Tensor, scatter: Tensor) -> Tensor:
    """From 0 for broad classes to 1 for classes whose images look alike."""
    between = offsets.square().sum(dim=1).mean()
    return ramp(between / (between + scatter.square().sum()).clamp_min(1e-8), *COMPACTNESS)


def principal_axes(centred: Tensor, offsets: Tensor) -> Tensor:
    """D×E, with E ≤ WIDTH. They span the classes too, which a small or narrow pool does not."""
    if centred.shape[1] <= WIDTH:
        return torch.eye(centred.shape[1], device=centred.device)
    spanned = torch.cat([centred, normalize(offsets, dim=1)])
    with seeded(0):
        return torch.svd_lowrank(spanned, min(WIDTH, len(spanned)))[2]


def within_classes(points: Tensor, offsets: Tensor, scatter: Tensor, density: float) -> Tensor:
    """The covariance that does not tell classes apart: within the source's, and between close neighbours."""
    steps = (points.unsqueeze(1) - points[nearest(points, NEIGHBOURS // 2)[1]]).flatten(0, 1)
    source_variance = scatter.square().sum() + offsets.square().sum(dim=1).mean()
    in_source = scatter.T @ scatter / source_variance.clamp_min(1e-8)
    return SOURCE_WHITENING * in_source + density * steps.T @ steps / steps.square().sum().clamp_min(1e-8)

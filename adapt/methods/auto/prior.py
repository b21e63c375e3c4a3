"""What the source and the pool's clusters say before any answer. A memo keeps it between rounds."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from adapt.methods.auto.graph import Graph
from adapt.methods.auto.space import principal_axes, ramp, whitener, within_classes
from adapt.openset.decoys import cautious_cut, decoy_cut

DENSITY = (2, 8)
"""Images a class, counting ten classes more: where neighbours begin to share a class, and where most do."""
CLUSTER_REACH = 0.9
SHARPNESS = 3.0
"""From standardised scores to logits."""
REFINEMENTS = 4
SOURCE_SHARE = 0.3
CORE_SHARE = 0.7
PRESENCE = (0.4, 0.55)
"""A core's cosine to its source class, as a share of the best class's: if absent, and if present."""
MAX_LOGIT = 8.0


class Prior(NamedTuple):
    projection: Tensor
    """D×E: from centred features to the whitened space."""
    means: Tensor
    """K×E: scores the source's class means."""
    prototypes: Tensor
    """K×E: scores the prototypes that self-training found."""
    cores: Tensor
    """K×D: the centred images that each class is believed to hold, averaged. Zeros if it holds none."""
    anchors: Tensor
    """A×E: the pool's images, and then the source's classes, for those that the pool lacks."""
    clusters: Tensor
    """A×E: the anchors, drawn together along the graph."""
    votes: Tensor
    """A×(K + 1): the two scores' mean after label propagation, and the logit of "unknown"."""


def fit_prior(
    centred: Tensor,
    opinion: Tensor,
    offsets: Tensor,
    scatter: Tensor,
    caution: float,
    without: tuple[str, ...],
) -> dict[str, Tensor]:
    """The fields of a `Prior`. `centred`, `opinion` and `caution` are what `Alignment` gives for the pool."""
    density = density_of(len(centred), len(offsets))
    projection = axes = principal_axes(centred, offsets)
    if "whitening" not in without:
        points = normalize(centred @ axes, dim=1)
        projection = axes @ whitener(within_classes(points, offsets @ axes, scatter @ axes, density))
    points, directions = normalize(centred @ projection, dim=1), normalize(offsets @ projection, dim=1)
    graph, placed = Graph(points, density * ("graph" not in without)), directions.any(dim=1)

    # A class whose scores vary most over the pool would take images from the others.
    spreads = (points @ directions.T).std(dim=0, correction=0).unsqueeze(1) + 1e-3
    prototypes = means = standardised(directions / spreads ** (density / 2), points)
    beliefs = (SHARPNESS * points @ means.T + opinion.sum(dim=2) / 2).softmax(dim=1)
    unknown = torch.full_like(points[:, :1], -MAX_LOGIT)
    if placed.any() and "likeness" not in without:
        unknown = unknown_logits(centred, normalize(offsets, dim=1), graph, beliefs, caution)
    if placed.any() and "self-training" not in without:
        trained = self_trained(points, directions, graph, beliefs, (-unknown).sigmoid() * placed)
        prototypes = means.lerp(trained, density)

    both, own = (means + prototypes).T / 2, directions[placed]
    votes = torch.cat([graph.propagate(points @ both), unknown], dim=1)
    members = (SHARPNESS * votes[:, :-1]).softmax(dim=1) * placed
    cores = normalize(members.T @ centred, dim=1) * (members.sum(dim=0) > 0.5).unsqueeze(1)
    clusters = normalize(graph.propagate(points, CLUSTER_REACH), dim=1)
    votes = torch.cat([votes, pad(own @ both, (0, 1), value=-MAX_LOGIT)])
    anchors, clusters = torch.cat([points, own]), torch.cat([clusters, own])
    return Prior(projection, means, prototypes, cores, anchors, clusters, votes)._asdict()


def density_of(images: int, classes: int) -> float:
    """From 0 to 1: how far a pool is large enough for its clusters to be trusted."""
    return float(ramp(torch.tensor(images / (classes + 10)), *DENSITY))


def standardised(weights: Tensor, points: Tensor) -> Tensor:
    """Scaled so that a point's scores for the classes have variance 1, on average."""
    return weights / (points @ weights.T).var(dim=1, correction=0).mean().sqrt().clamp_min(1e-3)


def self_trained(points: Tensor, directions: Tensor, graph: Graph, start: Tensor, known: Tensor) -> Tensor:
    """K×E: prototypes that are refitted to their own soft pseudo-labels, each weighted by `known`.

    Each step mixes in the `start` probabilities, and scores a point by prototypes that leave it out, so that
    a wrong guess cannot confirm itself.
    """
    beliefs = start
    for _ in range(REFINEMENTS):
        shares = normalize(graph.propagate(beliefs).square(), p=1, dim=1) * known
        prototypes, scores = discriminant(points, shares, directions)
        beliefs = (SHARPNESS * scores / scores.std().clamp_min(1e-6)).softmax(dim=1).lerp(start, SOURCE_SHARE)
    return prototypes


def discriminant(points: Tensor, shares: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
    """Linear discriminant analysis for N×K soft labels: standardised K×E weights, and leave-one-out scores.

    A class's source direction counts as one more of its members.
    """
    sums, sizes = shares.T @ points, shares.sum(dim=0).unsqueeze(1) + 1e-3
    scatter = (points.T * shares.sum(dim=1)) @ points - sums.T @ (sums / sizes)
    white = whitener(scatter / scatter.trace().clamp_min(1e-3))
    whitened = normalize(points @ white, dim=1)
    sums = shares.T @ whitened + normalize(directions @ white, dim=1)
    return standardised(normalize(sums, dim=1) @ white.T, points), left_out_cosines(whitened, sums, shares)


def left_out_cosines(points: Tensor, sums: Tensor, shares: Tensor) -> Tensor:
    """cos(z_i, s_k − p_ik·z_i), for unit vectors z whose shares p are part of the sums s."""
    products = points @ sums.T
    squared_lengths = sums.square().sum(dim=1) - 2 * shares * products + shares.square()
    return (products - shares) / squared_lengths.clamp_min(1e-6).sqrt()


def unknown_logits(
    centred: Tensor, directions: Tensor, graph: Graph, beliefs: Tensor, caution: float
) -> Tensor:
    """N×1, from each image's likeness to the nearest class core: the images most like that source class.

    A class that the pool lacks has a core too, of unknown images. It matches badly, and is not followed.
    Whitening is left out, since it draws a lone unknown image towards its known neighbours.
    """
    cosines = graph.propagate(centred @ directions.T)
    logits = SHARPNESS * cosines / cosines.std().clamp_min(1e-6) + (graph.propagate(beliefs) + 1e-9).log()
    cores = normalize(logits.softmax(dim=0).T @ centred, dim=1)
    match = (cores * directions).sum(dim=1, keepdim=True)
    present = ramp(match / match.max().clamp_min(1e-3), *PRESENCE)
    likeness = graph.propagate(centred @ normalize(directions.lerp(cores, CORE_SHARE * present), dim=1).T)
    cut, deviation = decoy_cut(likeness)
    cut -= caution * (cut - cautious_cut(likeness, cut))
    return (2 * (cut - likeness.amax(dim=1, keepdim=True)) / deviation).clamp(-MAX_LOGIT, MAX_LOGIT)

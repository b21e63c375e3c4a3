"""The part of `auto` that is exported: the prior, as the answers weigh and correct it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize, one_hot, pad

from adapt.methods.auto.graph import BLOCK, vote
from adapt.methods.auto.novelty import Novelty
from adapt.methods.auto.prior import Prior, density_of, discriminant
from adapt.methods.auto.regression import Correction, KernelRidge, Ridges, correct, kernel
from adapt.methods.auto.space import Alignment
from adapt.models.network import Evidence, margin
from adapt.models.source import NEVER

CLASS_WEIGHTS = (1.0, 1.25, 1.0, 0.5, 0.5, 2.0, 2.0, 1.0)
"""Before any answer: of the class means, the prototypes, the vote, the source, the names and the ridges."""
UNKNOWN_WEIGHTS = (1.0, 1.0, 1.0, 0.3, 2.0, 2.0, 1.0)
"""Of the vote, a bias for and one against, the classes' confusion, and the ridges."""
CLUSTER_BANDWIDTH = 0.15
DOUBT = 0.005
"""The lowest query score, so that a large cluster is asked about however certain it looks."""
EXPLORATION = 0.5
"""The query score of a confident image of a class with no answer. It rises between K answers and 2K."""
RETRAINED_SHARE = 0.3


class Classifier(nn.Module):
    """K + 1 logits, the last for "unknown": a linear head, the anchors' vote and kernel ridges, added up."""

    projection: Tensor
    anchors: Tensor
    answered: Tensor
    whitened: Tensor
    weight: Tensor
    bias: Tensor
    votes: Tensor
    coefficients: Tensor
    exploration: Tensor
    trust: Tensor
    novelty: Novelty | None
    left_out: Tensor
    """n×(K + 1): each answered image's probabilities without its own answer. It is not exported."""

    def __init__(self, alignment: Alignment, prior: Prior, features: Tensor, labels: Tensor) -> None:
        """From the answered images' `features`."""
        super().__init__()
        classes, (centred, opinion) = len(prior.means), alignment(features)
        unanswered = (labels % (classes + 1)).bincount(minlength=classes + 1) == 0
        # A class's core stands in for its first answer, or the answered classes would take its images.
        cored = (unanswered[:-1] & prior.cores.any(dim=1)).nonzero()[:, 0]
        targets = one_hot(torch.cat([labels % (classes + 1), cored]), classes + 1).float()
        given = torch.arange(len(targets), device=labels.device) < len(labels)
        centred, opinion = torch.cat([centred, prior.cores[cored]]), pad(opinion, (0, 0, 0, 0, 0, len(cored)))
        points = normalize(centred @ prior.projection, dim=1)
        values = torch.cat([prior.votes, prior.clusters], dim=1)
        voted = torch.cat([vote(block, prior.anchors, values) for block in points.split(BLOCK)])
        clusters = normalize(voted[:, classes + 1 :], dim=1)
        ridges = (
            KernelRidge(kernel(centred, centred)),
            KernelRidge(kernel(points, points)),
            KernelRidge(kernel(clusters, clusters, CLUSTER_BANDWIDTH)),
        )

        scores = [
            points @ prior.means.T,
            points @ prior.prototypes.T,
            voted[:, :classes],
            *opinion.unbind(dim=2),
        ]
        unknown = targets[:, -1]
        naming = correct(
            torch.stack(scores, dim=2), targets[:, :-1], given & (unknown == 0), ridges, CLASS_WEIGHTS
        )
        means, prototypes, neighbours, *trust = naming.weights
        self.trust = nn.Buffer(points.new_tensor(trust))
        rejecting, bias, self.confusion = fit_unknown(
            voted[given, classes], naming.logits[given], unknown[given], ridges
        )

        doubt = rejecting.logits.softmax(dim=1)[:, 1:]
        self.left_out = torch.cat([naming.logits[given].softmax(dim=1) * (1 - doubt), doubt], dim=1)
        self.alignment, self.novelty = alignment, None
        self.projection, self.anchors = nn.Buffer(prior.projection), nn.Buffer(prior.anchors)
        self.answered, self.whitened = nn.Buffer(centred), nn.Buffer(points)
        self.weight = nn.Buffer(pad(means * prior.means + prototypes * prior.prototypes, (0, 0, 0, 1)))
        # A new class that its name cannot place gets no image until an answer names it.
        self.bias = nn.Buffer(
            pad(NEVER * unanswered[:-1] * ~alignment.offsets.any(dim=1), (0, 1), value=bias)
        )
        against = pad(rejecting.coefficients.diff(), (0, 0, 0, len(cored)))
        *on_images, local = torch.cat([naming.coefficients, against], dim=2)
        self.coefficients = nn.Buffer(torch.cat(on_images))
        votes = prior.votes * points.new_tensor([neighbours] * classes + rejecting.weights[:1])
        self.votes = nn.Buffer(votes + kernel(prior.clusters, clusters, CLUSTER_BANDWIDTH) @ local)
        overdue = min(max(len(labels) / classes - 1, 0), 1)
        self.exploration = nn.Buffer(DOUBT + EXPLORATION * overdue * unanswered)

    def reject(self, features: Tensor) -> None:
        """Add anchors whose vote for "unknown" outweighs the rest."""
        points = normalize(self.alignment(features)[0] @ self.projection, dim=1)
        votes = pad(vote(points, self.anchors, self.votes[:, :-1]), (0, 1), value=-NEVER)
        self.anchors, self.votes = torch.cat([self.anchors, points]), torch.cat([self.votes, votes])

    def retrain(self, points: Tensor, own: Evidence, directions: Tensor) -> None:
        """One more step of self-training, so that the answers also choose the directions that matter."""
        shares = normalize(own.probabilities.square(), p=1, dim=1) * (1 - own.unknown).unsqueeze(1)
        scale = (own.probabilities + 1e-12).log().var(dim=1).mean().sqrt()
        share = RETRAINED_SHARE * density_of(*shares.shape)
        self.weight[:-1].lerp_(scale * discriminant(points, shares, directions)[0], share)
        self.votes[:, :-1] *= 1 - share
        self.coefficients[:, :-1] *= 1 - share
        self.trust *= 1 - share

    def forward(self, features: Tensor, as_new: bool = False) -> Evidence:
        centred, opinion = self.alignment(features)
        points = normalize(centred @ self.projection, dim=1)
        evidence = self.evidence(centred, points, opinion, vote(points, self.anchors, self.votes, as_new))
        if self.novelty is None:
            return evidence
        # Novelty stays out of the query score. It would make a wrongly rejected cluster look certain.
        return evidence._replace(unknown=evidence.unknown.maximum(self.novelty(centred, as_new)))

    def evidence(self, centred: Tensor, points: Tensor, opinion: Tensor, voted: Tensor) -> Evidence:
        kernels = torch.cat([kernel(centred, self.answered), kernel(points, self.whitened)], dim=1)
        alone = linear(points, self.weight, self.bias) + kernels @ self.coefficients
        classes = alone[:, :-1] + opinion @ self.trust
        heads = torch.stack([classes + voted[:, :-1], classes], dim=1).softmax(dim=2)
        probabilities = heads[:, 0]
        unknown = (
            alone[:, -1] + voted[:, -1] - self.confusion * torch.amax(probabilities, dim=1).log()
        ).sigmoid()
        outcomes = torch.cat([probabilities * (1 - unknown).unsqueeze(1), unknown.unsqueeze(1)], dim=1)
        query_score = 1 - margin(outcomes) * (1 - outcomes @ self.exploration)
        return Evidence(probabilities, heads, unknown, query_score, points)


def fit_unknown(
    likeness: Tensor, logits: Tensor, unknown: Tensor, ridges: Ridges
) -> tuple[Correction, float, float]:
    """Known against unknown, as two classes. Also gives the bias, and the weight of the confusion, −ln p₁.

    An image that fits no class well is likelier to be unknown, but only in a pool that holds unknowns.
    """
    confusion, ones = -logits.log_softmax(dim=1).amax(dim=1) * unknown.any(), torch.ones_like(unknown)
    usual = float(confusion.mean().nan_to_num())
    scores = torch.stack([likeness, ones, -ones, confusion - usual], dim=1).unsqueeze(1)
    sides = torch.stack([1 - unknown, unknown], dim=1)
    correction = correct(pad(scores, (0, 0, 1, 0)), sides, ones.bool(), ridges, UNKNOWN_WEIGHTS)
    _, bias_for, bias_against, weight = correction.weights
    return correction, bias_for - bias_against - weight * usual, weight * bool(unknown.any())

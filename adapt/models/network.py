"""What a method trains, and the head that turns it into the exported outputs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from adapt.data.rows import UNKNOWN
from adapt.models.criteria import confidence, consistency, entropy


class Evidence(NamedTuple):
    """What a classifier says of N feature vectors. No row may depend on another."""

    probabilities: Tensor
    """N×K, over the known classes. Each row sums to 1."""
    heads: Tensor
    """N×M×K: the probabilities of each of the M heads that the three criteria read."""
    unknown: Tensor
    """N: the probability of "unknown"; 0 from a classifier with no such output."""
    query_score: Tensor
    """N: high is worth labelling."""
    embedding: Tensor
    """N×E: what batch selection measures variety on."""

    @classmethod
    def of_logits(cls, logits: Tensor, embedding: Tensor) -> "Evidence":
        """The evidence of one plain softmax head."""
        probabilities = logits.softmax(dim=1)
        unknown = torch.zeros_like(probabilities[:, 0])
        return cls(probabilities, probabilities.unsqueeze(1), unknown, 1 - margin(probabilities), embedding)


def margin(probabilities: Tensor) -> Tensor:
    """p₁ − p₂, the gap between each row's two largest probabilities."""
    top = probabilities.topk(2, dim=1).values
    return top[:, 0] - top[:, 1]


class Network(nn.Module):
    """A backbone (the identity on features), and a classifier from its N×D features to `Evidence`."""

    def __init__(self, backbone: nn.Module, classifier: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone
        self.classifier = classifier

    def forward(self, inputs: Tensor) -> Evidence:
        return self.classifier(self.backbone(inputs))


class Cut(NamedTuple):
    """An example is unknown exactly when its known score, in [0, 1], is below the threshold."""

    known_score: Callable[[Evidence], Tensor]
    threshold: float
    calibrated: bool = False
    """Whether `Evidence.unknown` is a calibrated probability. If not, the known score stands in for it."""


class Outputs(NamedTuple):
    """The ONNX file's outputs, each with N rows. docs/onnx.md defines them."""

    label: Tensor
    probabilities: Tensor
    known_score: Tensor
    threshold: Tensor
    entropy: Tensor
    consistency: Tensor
    confidence: Tensor
    query_score: Tensor
    embedding: Tensor
    certainty: Tensor


def unknown_probability(known_score: Tensor, threshold: float) -> Tensor:
    """u, with odds(u) = odds(threshold) / odds(known score): one half at the threshold, 0 if that is 0."""
    against = (1 - known_score) * threshold
    return against / (against + known_score * (1 - threshold)).clamp_min(1e-12)


class Head(nn.Module):
    """From features to the exported outputs: the classifier, the scorer and the threshold."""

    def __init__(self, classifier: nn.Module, cut: Cut) -> None:
        super().__init__()
        self.classifier = classifier
        self.known_score, self.threshold, self.calibrated = cut
        self.eval()

    def forward(self, features: Tensor) -> Outputs:
        return self.outputs(self.classifier(features))

    def outputs(self, evidence: Evidence) -> Outputs:
        known_score = self.known_score(evidence).clamp(0, 1)
        threshold = torch.full_like(known_score, self.threshold)
        best, rejected = evidence.probabilities.argmax(dim=1), known_score < threshold
        unknown = evidence.unknown if self.calibrated else unknown_probability(known_score, self.threshold)
        return Outputs(
            label=torch.where(rejected, torch.full_like(best, UNKNOWN), best),
            probabilities=evidence.probabilities,
            known_score=known_score,
            threshold=threshold,
            entropy=entropy(evidence.heads),
            consistency=consistency(evidence.heads),
            confidence=confidence(evidence.heads),
            query_score=evidence.query_score,
            embedding=evidence.embedding,
            certainty=torch.where(
                rejected, unknown, (1 - unknown) * torch.amax(evidence.probabilities, dim=1)
            ),
        )


@torch.no_grad()
def evidence_of(classifier: nn.Module, features: Tensor) -> Evidence:
    """`classifier`'s evidence, in chunks, so that a large pool takes little more memory than the result."""
    chunks = [classifier(chunk) for chunk in features.split(1024)]
    return Evidence(*(torch.cat(parts) for parts in zip(*chunks, strict=True)))

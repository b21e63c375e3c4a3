"""SDM's layers above the backbone."""

from torch import Tensor, nn

from adapt.methods.sdm.formulas import MarginLoss, query_score
from adapt.models.network import Evidence

WIDTH = 256


class SdmClassifier(nn.Module):
    """Features as they are → Linear → BatchNorm with no scale or shift → Linear. It computes Q̃ itself."""

    def __init__(self, features: int, classes: int, loss: MarginLoss, gradient_weight: float) -> None:
        super().__init__()
        self.bottleneck = nn.Sequential(nn.Linear(features, WIDTH), nn.BatchNorm1d(WIDTH, affine=False))
        self.head = nn.Linear(WIDTH, classes)
        self.loss = loss
        self.gradient_weight = gradient_weight

    def logits(self, features: Tensor) -> Tensor:
        return self.head(self.bottleneck(features))

    def forward(self, features: Tensor) -> Evidence:
        embedding = self.bottleneck(features)
        logits = self.head(embedding)
        score = query_score(logits, self.head.weight, self.loss, self.gradient_weight)
        return Evidence.of_logits(logits, embedding)._replace(query_score=score)

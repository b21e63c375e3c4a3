"""The part of APCA that is exported: MME's last layer of F and its cosine classifier."""

from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.methods.apca.formulas import cosine_logits
from adapt.models.network import Evidence, margin


class CosineClassifier(nn.Module):
    """Unit-length features → Linear → unit length → W / T. If it `rejects`, W has a row for "unknown"."""

    def __init__(self, features: int, width: int, classes: int, rejects: bool, temperature: float) -> None:
        super().__init__()
        self.classes, self.rejects, self.temperature = classes, rejects, temperature
        self.projection = nn.Linear(features, width)
        self.head = nn.Linear(width, classes + rejects, bias=False)
        nn.init.xavier_normal_(self.projection.weight)
        nn.init.zeros_(self.projection.bias)
        nn.init.xavier_normal_(self.head.weight)

    def embed(self, features: Tensor) -> Tensor:
        return self.projection(normalize(features, dim=1))

    def logits(self, embedding: Tensor) -> Tensor:
        return cosine_logits(embedding, self.head.weight, self.temperature)

    def forward(self, features: Tensor) -> Evidence:
        embedding = self.embed(features)
        logits = self.logits(embedding)
        evidence = Evidence.of_logits(logits[:, : self.classes], normalize(embedding, dim=1))
        if not self.rejects:
            return evidence
        everything = logits.softmax(dim=1)
        return evidence._replace(unknown=everything[:, -1], query_score=1 - margin(everything))

"""The part of `auto` that is exported: a new image takes the beliefs of the pool's images that it is near."""

import torch
from torch import Tensor, nn

from adapt.methods.auto.beliefs import SHARPNESS, Beliefs, chance
from adapt.methods.auto.formulas import temperature_scale
from adapt.methods.auto.graph import cosines_to
from adapt.methods.auto.novelty import Novelty
from adapt.methods.auto.space import Space
from adapt.models.network import Evidence, margin

TEMPERATURES = (0.025, 0.05, 0.1)


class Classifier(nn.Module):
    """Each head is a vote of the anchors, weighted by softmax(cos / its temperature).

    The anchors are the pool's `points`, and the source's `directions` for the classes that the pool lacks.
    """

    anchors: Tensor
    votes: Tensor

    def __init__(
        self, space: Space, points: Tensor, beliefs: Beliefs, directions: Tensor, novelty: Novelty | None
    ) -> None:
        super().__init__()
        self.space, self.novelty = space, novelty
        self.sharpness = SHARPNESS * temperature_scale(len(directions)) ** 2
        own_class = torch.eye(len(directions), len(directions) + 1, device=points.device)
        own_class *= directions.any(dim=1, keepdim=True)
        self.anchors = nn.Buffer(torch.cat([points, directions]))
        self.votes = nn.Buffer(torch.cat([torch.cat(beliefs, dim=1), own_class]))

    def forward(self, features: Tensor, as_new: bool = False) -> Evidence:
        centred = self.space.centred(features)
        embedding = self.space(centred)
        cosines = cosines_to(embedding, self.anchors, as_new)
        votes = torch.stack([(cosines / scale).softmax(dim=1) @ self.votes for scale in TEMPERATURES], dim=1)
        logits, unknown = self.sharpness * votes[:, :, :-1], chance(votes[:, :, -1].mean(dim=1))
        probabilities = logits.mean(dim=1).softmax(dim=1)
        outcomes = torch.cat([probabilities * (1 - unknown).unsqueeze(1), unknown.unsqueeze(1)], dim=1)
        # Novelty stays out of the query score. It is fitted to the beliefs, so it would make a cluster that
        # they wrongly reject look certain, and nobody would be asked about it.
        if self.novelty is not None:
            unknown = unknown.maximum(self.novelty(centred, as_new))
        return Evidence(probabilities, logits.softmax(dim=2), unknown, 1 - margin(outcomes), embedding)

"""What a query strategy is, and what it may look at."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from adapt.models.network import Evidence
from adapt.training.task import Answers


@dataclass(frozen=True)
class Query:
    """The current model's view of the pool. Every tensor has one row for each row of the pool."""

    classifier: nn.Module
    features: Tensor
    evidence: Evidence
    answers: Answers
    candidates: NDArray[np.int64]
    """The rows that may be asked about, ascending."""
    budget: int
    """How many rows the strategy picks over all rounds."""
    seed: int

    def generator(self) -> np.random.Generator:
        """Random numbers that differ between rounds, and repeat when a round is run again."""
        return np.random.default_rng([self.seed, len(self.candidates)])

    def probabilities(self) -> NDArray[np.float32]:
        """Over the known classes and, as a last column where the classifier has one, "unknown"."""
        known, unknown = self.evidence.probabilities, self.evidence.unknown.unsqueeze(1)
        return (torch.cat([known * (1 - unknown), unknown], dim=1) if unknown.any() else known).cpu().numpy()

    def embedding(self) -> NDArray[np.float32]:
        return self.evidence.embedding.cpu().numpy()

    def highest(self, scores: NDArray[np.floating], count: int) -> list[int]:
        """The candidates with the largest `scores`, best first. Ties go to the lower row."""
        return self.candidates[np.argsort(-scores[self.candidates], kind="stable")[:count]].tolist()


Strategy = Callable[[Query, int], list[int]]
"""Picks exactly that many distinct candidates, best first. There are always enough."""

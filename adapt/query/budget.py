"""How the labels that a user can afford are spread over the rounds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from adapt.config.params import QuerySettings
from adapt.data.labels import ASKED, Kind

SMALLEST_ROUND = 16
AUTO_AUDIT = (20, 100)
"""The ends of `query.audit: auto`. It takes a quarter of the budget, and never more than half."""


@dataclass(frozen=True)
class Budget:
    total: int
    rounds: int
    audit: int = 0
    """How many of the total are drawn at random, to judge the model and not to train it."""

    @classmethod
    def of(cls, settings: QuerySettings, pool_size: int) -> Self:
        """A budget below 1 is a share of the pool, and else a count. Shots take its place."""
        # 0.07 × 100 is 7.000000000000001.
        count = settings.budget if settings.budget >= 1 else round(settings.budget * pool_size, 9)
        total = 0 if settings.shots else min(math.ceil(count), pool_size)
        low, high = AUTO_AUDIT
        audit = min(max(total // 4, low), high, total // 2) if settings.audit == "auto" else settings.audit
        return cls(total, settings.rounds, min(audit, total))

    def round_after(self, spent: int) -> int:
        """For an answer outside any batch: the round that it would have been in, past the budget too."""
        return 1 + spent * self.rounds // max(self.total, SMALLEST_ROUND * self.rounds)

    def next_round(self, spent: int) -> tuple[int, int]:
        """The first round that `spent` labels do not fill, and how many it lacks: 0 when all is spent."""
        if spent >= self.total:
            return self.rounds, 0
        number = spent * self.rounds // self.total + 1
        return number, math.ceil(self.total * number / self.rounds) - spent


def spent(kinds: Iterable[Kind]) -> int:
    """Every answer to a question counts, a skip too. Labels that were given unasked are free."""
    return sum(kind in ASKED for kind in kinds)

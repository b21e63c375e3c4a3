"""The audit: a random sample of the pool whose answers judge the model, and never train it.

The sample is the pictures with the lowest SHA-256 digests. A picture's digest does not depend on the others,
so when the pool grows, the new pictures take their fair share of the sample and the rest of it stays.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from adapt.data.labels import Kind
from adapt.query.budget import Budget, spent

EVERY = 3
OPEN_SHARE = 0.05
"""How much of a finished audit, rounded up, new pictures may displace before it gives no estimate."""
RESERVE, RESERVE_SHARE = 256, 0.25


class Audit(NamedTuple):
    sample: list[int]
    """The rows to estimate from. Empty if the answers so far are not a random sample of today's pool."""
    owed: list[int]
    """The rows that are still to be asked."""
    reserve: list[int]
    """The rows that a larger audit would ask next. Without its hard ones, it would flatter the model."""

    @classmethod
    def of(cls, size: int, order: Sequence[int], kinds: Mapping[int, Kind]) -> Self:
        """The first `size` rows of `order`, less those that were answered for training."""
        answered = {row for row, kind in kinds.items() if kind == "audit"}
        eligible = (row for row in order if kinds.get(row, "audit") == "audit")
        first = list(islice(eligible, max(size, len(answered))))
        owed = [row for row in first[:size] if row not in answered]
        reserve = list(islice(eligible, min(RESERVE, int(RESERVE_SHARE * len(order)))))
        if answered.issuperset(first[: len(answered)]):
            return cls(first[: len(answered)], owed, reserve)
        is_nearly_whole = len(owed) < size <= len(answered) and len(owed) <= math.ceil(OPEN_SHARE * size)
        return cls(first[:size] if is_nearly_whole else [], owed, reserve)

    def with_reserve(self, rows: Set[int], most: int) -> set[int]:
        """`rows`, and as much of the reserve as keeps them to `most`. It is given up from its end."""
        spare = [row for row in self.reserve if row not in rows]
        return {*rows, *spare[: max(most - len(rows), 0)]}


def mixed_in(
    owed: Sequence[int], queries: Sequence[int], kinds: Sequence[Kind], budget: Budget
) -> Iterator[tuple[int, Kind]]:
    """For one question at a time: every EVERY-th is the audit's, counting the `kinds` answered so far.

    Once the budget has no more for training, the rest of the audit comes first.
    """
    audit, others, audited = deque(owed), deque(queries), kinds.count("audit")
    for asked in range(spent(kinds), spent(kinds) + len(owed) + len(queries)):
        is_due = EVERY * (audited + 1) <= asked + 1 or asked - audited >= budget.total - budget.audit
        if audit and (is_due or not others):
            audited += 1
            yield audit.popleft(), "audit"
        else:
            yield others.popleft(), "query"


def draw_audit(
    size: int, pool_size: int, seed: int, kinds: Mapping[int, Kind], digests: Sequence[str] = ()
) -> Audit:
    """The audit of a pool whose answered rows have these `kinds`. Without `digests`, the seed draws it."""
    if not size and "audit" not in kinds.values():
        return Audit([], [], [])
    # Not the pool's first rows: a large pool is fitted on those, and they score better than the rest.
    by_seed = Audit.of(size, np.random.default_rng(seed).permutation(pool_size).tolist(), kinds)
    if not digests:
        return by_seed
    by_content = Audit.of(size, sorted(range(pool_size), key=digests.__getitem__), kinds)
    # Earlier versions drew every audit by the seed. That draw holds for as long as the pool is unchanged.
    return by_seed if by_seed.sample and not by_content.sample else by_content

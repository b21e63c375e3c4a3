"""Which of a target's examples form the pool, which are scored afterwards, and what the oracle says."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adapt.benchmark.runs import Run
from adapt.data.rows import UNKNOWN, Rows

HELD_OUT_SHARE = 0.3


class Split(NamedTuple):
    pool: Rows
    unseen: Rows
    """Scored, and shown to no method."""


def split_target(
    run: Run,
    digests: NDArray[np.str_],
    names: NDArray[np.str_],
    truth: Rows,
    given: NDArray[np.bool_],
    test: NDArray[np.bool_] | None = None,
) -> Split:
    """`names` are the data set's own classes, and `truth` their indices.

    `given` rows join the pool. `test` rows, if there are any, are held out in place of a random share.
    """
    rng = np.random.default_rng(run.seed)
    # One copy of each content, in an order that owes nothing to the files' names.
    given_first = np.argsort(~given, kind="stable")
    rows = rng.permutation(given_first[np.unique(digests[given_first], return_index=True)[1]])
    given_rows, rows = rows[given[rows]], rows[~given[rows]]

    known = np.unique(truth[truth != UNKNOWN])
    missing = rng.permutation(known)[: min(round(run.missing_classes * len(known)), len(known) - 1)]
    rows = rows[~np.isin(truth[rows], missing)]
    if run.imbalance > 1:
        rows = rows[long_tail(names[rows], run.imbalance)]
    if run.unknown_share is not None:
        rows = rows[with_share(truth[rows] == UNKNOWN, run.unknown_share)]

    unseen = (truth[rows] == UNKNOWN) & run.late_unknowns
    if test is not None and test.any():
        unseen |= test[rows]
    elif run.protocol == "held-out":
        sizes = np.unique(names[rows], return_counts=True)[1]
        unseen |= first_of_each(names[rows], np.rint(HELD_OUT_SHARE * sizes))
    # The steps above take the first rows of each class, so the order is drawn again.
    pool = rng.permutation(rows[~unseen])[: run.pool_size]
    return Split(rng.permutation(np.concatenate([given_rows, pool])), rows[unseen])


def first_of_each(groups: NDArray[np.generic], counts: NDArray[np.number] | int) -> NDArray[np.bool_]:
    """Marks the first `counts` members of each group. The groups are counted in sorted order."""
    marked = np.zeros(len(groups), bool)
    for group, count in np.broadcast(np.unique(groups), counts):
        marked[np.flatnonzero(groups == group)[: int(count)]] = True
    return marked


def long_tail(names: NDArray[np.str_], ratio: float) -> NDArray[np.bool_]:
    """The class of rank r among C keeps at most n · ratio^(−r / (C − 1)) examples; the largest has n."""
    _, first_rows, sizes = np.unique(names, return_index=True, return_counts=True)
    ranks = np.argsort(np.lexsort((first_rows, -sizes)))
    return first_of_each(names, np.rint(sizes.max() * ratio ** (-ranks / max(ranks.max(), 1))).clip(1))


def with_share(unknown: NDArray[np.bool_], share: float) -> NDArray[np.bool_]:
    """The most examples among which that share is unknown."""
    total = min((~unknown).sum() / (1 - share), unknown.sum() / share if share else np.inf)
    return np.where(
        unknown, unknown.cumsum() <= round(total * share), (~unknown).cumsum() <= round(total * (1 - share))
    )


def oracle_answers(run: Run, truth: Rows, classes: int) -> Rows:
    """The truth, but for `wrong_answers` of it, where any other possible answer is as likely as the next."""
    rng = np.random.default_rng([run.seed, 1])
    lowest = UNKNOWN if (truth == UNKNOWN).any() else 0
    choices = classes - lowest
    wrong = (truth - lowest + rng.integers(1, choices, len(truth))) % choices + lowest
    return np.where(rng.random(len(truth)) < run.wrong_answers, wrong, truth)

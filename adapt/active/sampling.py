"""The parts of a large pool that one fit or one pick looks at, so that a round's cost is bounded."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from adapt.data.rows import Rows
from adapt.training.task import Task

CANDIDATES_A_PICK = 10
PICKS_AT_ONCE = 1000
"""Strategies compare their picks with each other, or cluster by them, so a larger batch is made in parts."""


class Share(NamedTuple):
    """Some of a batch: `picks` out of `candidates`."""

    candidates: Rows
    picks: int


def for_fitting(task: Task) -> Task:
    """With every answered row, and the pool's first rows. It is shuffled, so those are a random sample."""
    if len(task.pool) <= task.sample_size:
        return task
    return narrowed(task, np.union1d(np.arange(task.sample_size), task.answers.rows.cpu().numpy()))


def narrowed(task: Task, rows: Rows) -> Task:
    """The task on these ascending `rows` of its pool, numbered anew, with the answers that lie among them."""
    kept = torch.from_numpy(rows).to(task.answers.rows.device)
    answers = task.answers.where(torch.isin(task.answers.rows, kept))
    answers = replace(answers, rows=torch.searchsorted(kept, answers.rows))
    return replace(task, pool=task.pool.take(kept), answers=answers)


def shares(task: Task, candidates: Rows, count: int) -> Iterator[Share]:
    """Disjoint random samples of `candidates`, new in each round, and how many to pick from each."""
    parts = math.ceil(count / PICKS_AT_ONCE)
    drawn = np.random.default_rng([task.seed, len(candidates)]).permutation(candidates)
    drawn = drawn[: max(parts * task.sample_size, CANDIDATES_A_PICK * count)]
    for part in range(parts):
        yield Share(np.sort(drawn[part::parts]), len(range(part, count, parts)))

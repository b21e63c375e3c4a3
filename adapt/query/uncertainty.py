"""Baselines that judge each image alone."""

import numpy as np
from scipy.special import entr

from adapt.query.base import Query


def random(query: Query, count: int) -> list[int]:
    return query.generator().choice(query.candidates, count, replace=False).tolist()


def least_confidence(query: Query, count: int) -> list[int]:
    """The largest 1 − p₁."""
    return query.highest(-query.probabilities().max(axis=1), count)


def entropy(query: Query, count: int) -> list[int]:
    """The largest −Σ_k p_k ln p_k."""
    return query.highest(entr(query.probabilities()).sum(axis=1), count)


def margin(query: Query, count: int) -> list[int]:
    """The smallest p₁ − p₂."""
    second, first = np.sort(query.probabilities(), axis=1)[:, -2:].T
    return query.highest(second - first, count)

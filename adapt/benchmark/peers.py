"""The reference methods, on unit-length features: logistic regression, a kernel ridge, and two from skada."""

import functools
import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize

from adapt.benchmark.kernel_ridge import kernel_ridge, whitened
from adapt.data.rows import UNKNOWN
from adapt.methods.base import Method
from adapt.models.network import Cut, Evidence, Network, margin
from adapt.openset.entropy import fixed_entropy
from adapt.openset.self_tuned import known_against_unknown
from adapt.query import STRATEGIES
from adapt.query.base import Query
from adapt.training.task import Task

PEER_STRATEGIES = ("margin", "random", "badge", "clue", "drop-query")
INVERSE_PENALTY = 30
ANSWER_WEIGHT = 10
COMPONENTS = 100

Array = NDArray[Any]


class _Data(NamedTuple):
    source: Array
    labels: Array
    pool: Array
    answered_rows: Array
    answers: Array


class _Wrapped(nn.Module):
    """A fitted model as a classifier. Once an answer has been "unknown", that is its first class."""

    def __init__(self, classes: int, predict: Callable[[Array], Array], estimator: Any = None) -> None:
        super().__init__()
        self._classes, self._predict, self.estimator = classes, predict, estimator

    def forward(self, features: Tensor) -> Evidence:
        scores = torch.as_tensor(self._predict(_unit(features))).to(features)
        evidence = Evidence.of_logits(scores[:, -self._classes :].clamp_min(1e-30).log(), normalize(features))
        return evidence._replace(
            unknown=scores[:, : -self._classes].sum(dim=1), query_score=1 - margin(scores)
        )


class Peer(Method, frozen=True):
    strategy: str | None = None

    def fit(self, task: Task) -> Network:
        assert task.source is not None
        answers = task.answers
        source, pool = (_unit(part.features(nn.Identity())) for part in (task.source.samples, task.pool))
        labels, *answered = (
            part.cpu().numpy() for part in (task.source.labels, answers.rows, answers.labels)
        )
        return Network(nn.Identity(), self.classifier(task, _Data(source, labels, pool, *answered)))

    @abstractmethod
    def classifier(self, task: Task, data: _Data) -> _Wrapped: ...

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        return Cut(known_against_unknown, 0.5) if UNKNOWN in task.answers.labels else fixed_entropy(pool)


class Logistic(Peer, frozen=True):
    def classifier(self, task: Task, data: _Data) -> _Wrapped:
        source, labels, pool, rows, answers = data
        weights = np.repeat([1, ANSWER_WEIGHT], [len(source), len(rows)])
        # scikit-learn takes one example a class for a sign of a regression problem.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = _logistic().fit(np.concatenate([source, pool[rows]]), np.append(labels, answers), weights)
        return _Wrapped(task.classes, model.predict_proba, model)

    def select(self, query: Query, count: int) -> list[int]:
        from skactiveml.classifier import SklearnClassifier
        from skactiveml.pool import Badge, Clue, DropQuery, RandomSampling, UncertaintySampling

        pool = _unit(query.features)
        answered = np.full(len(pool), np.nan)
        answered[query.answers.rows.cpu().numpy()] = query.answers.labels.cpu().numpy()
        seed = int(np.random.default_rng([query.seed, len(query.answers)]).integers(2**31))
        if self.strategy == "random":
            return RandomSampling(random_state=seed).query(pool, answered, batch_size=count).tolist()
        clustering = {"cluster_algo_dict": {"random_state": seed}}
        strategy = {
            "margin": functools.partial(UncertaintySampling, method="margin_sampling"),
            "badge": functools.partial(Badge),
            "clue": functools.partial(Clue, **clustering),
            "drop-query": functools.partial(DropQuery, **clustering),
        }[self.strategy or "margin"](random_state=seed)
        # The fourth argument keeps the classifier from being fitted again, on the pool alone.
        picks = strategy.query(
            pool, answered, SklearnClassifier(query.classifier.estimator), False, batch_size=count
        )
        return list(map(int, picks))


class KernelRidge(Peer, frozen=True):
    def classifier(self, task: Task, data: _Data) -> _Wrapped:
        predict = kernel_ridge(*map(torch.from_numpy, data))
        return _Wrapped(task.classes, lambda features: predict(torch.from_numpy(features)).numpy())

    def select(self, query: Query, count: int) -> list[int]:
        evidence = query.evidence._replace(embedding=whitened(query.evidence.embedding))
        return STRATEGIES[self.strategy or "herding"](replace(query, evidence=evidence), count)

    def cut(self, task: Task, classifier: nn.Module, pool: Evidence) -> Cut:
        return Cut(known_against_unknown, 0.5)


class Coral(Peer, frozen=True):
    takes_labels = False

    def pipeline(self, components: int, seed: int) -> Any:
        import skada

        return skada.CORAL(_logistic())

    def classifier(self, task: Task, data: _Data) -> _Wrapped:
        source, labels, pool, *_ = data
        model = self.pipeline(min(COMPONENTS, *source.shape, len(pool)), task.seed)
        # skada marks the target by a negative domain, and a missing label by −1.
        domains = np.repeat([1, -2], [len(source), len(pool)])
        model.fit(np.concatenate([source, pool]), np.append(labels, [-1] * len(pool)), sample_domain=domains)
        return _Wrapped(
            task.classes, lambda rows: model.predict_proba(rows, sample_domain=np.full(len(rows), -2))
        )


class Subspace(Coral, frozen=True):
    def pipeline(self, components: int, seed: int) -> Any:
        import skada

        return skada.SubspaceAlignment(_logistic(), components, seed)


PEERS: dict[str, type[Peer]] = {
    "logistic": Logistic,
    "kernel-ridge": KernelRidge,
    "skada-coral": Coral,
    "skada-subspace": Subspace,
}


def _unit(features: Tensor) -> Array:
    return normalize(features.double()).cpu().numpy()


def _logistic() -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)

"""What other libraries make of the same unit-length features: scikit-learn, scikit-activeml and skada."""

import functools
import importlib.util
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from torch import nn

from adapt.benchmark.problems import Predictions, Problem, Stage
from adapt.benchmark.runs import Run
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Samples
from adapt.query.budget import Budget, spent
from adapt.training.task import Answer
from serve.errors import InputError

INVERSE_PENALTY = 30
ANSWER_WEIGHT = 10
ENTROPY_CUT = 0.5
COMPONENTS = 100

Array = NDArray[Any]


def require_extra(runs: Iterable[Run]) -> None:
    needed = {"skada" for run in runs if run.method.startswith("skada")}
    needed |= {"skactiveml" for run in runs if run.method == "logistic" and run.budget}
    if missing := sorted(name for name in needed if importlib.util.find_spec(name) is None):
        raise InputError(
            f"the peers need {' and '.join(missing)}; install Acclimate with its extra `benchmark`"
        )


def peer_stages(run: Run, problem: Problem, budget: Budget) -> Iterator[Stage]:
    task = problem.task
    if task.source is None:
        raise InputError(f"the peer {run.method} trains on the source data")
    source, labels, pool = _unit(task.source.samples), task.source.labels.cpu().numpy(), _unit(task.pool)
    if source.shape[1] != pool.shape[1]:
        raise InputError(f"the peer {run.method} needs features of one size")
    scored = np.concatenate([pool, _unit(problem.unseen)])
    predictions = functools.partial(_predictions, scored, task.classes, run.open_set.enabled)
    answers = list(problem.given)
    if run.method != "logistic":
        yield answers, functools.partial(predictions, _adapted(run, source, labels, pool))
        return
    model = _logistic()
    while True:
        rows, said = [answer.row for answer in answers], np.array([answer.label for answer in answers], int)
        weights = np.repeat([1, ANSWER_WEIGHT], [len(source), len(rows)])
        # The problem is convex, so starting from the last round's weights only saves time.
        model.warm_start = hasattr(model, "classes_") and set(said) <= set(model.classes_)
        model.fit(np.concatenate([source, pool[rows]]), np.concatenate([labels, said]), weights)
        yield answers, functools.partial(predictions, model.predict_proba)
        number, count = budget.next_round(spent(answer.kind for answer in answers))
        if not count:
            return
        picks = _select(run, model, pool, answers, count)
        answers = answers + [Answer(row, problem.oracle(row), number) for row in picks]


def _unit(samples: Samples) -> Array:
    features = samples.features(nn.Identity()).cpu().numpy()
    return normalize(features) if len(features) else features


def _logistic() -> LogisticRegression:
    return LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)


def _predictions(
    features: Array, classes: int, open_set: bool, predict: Callable[[Array], Array]
) -> Predictions:
    """Once an answer has said "unknown", that is one more class. Until then, high entropy stands for it."""
    probabilities = predict(features)
    known = normalize(probabilities[:, -classes:], "l1")
    if probabilities.shape[1] > classes:
        unknown = probabilities.argmax(axis=1) == 0
    else:
        unknown = entr(known).sum(axis=1) / np.log(classes) > ENTROPY_CUT
    nearest = known.argmax(axis=1)
    return Predictions(np.where(unknown & open_set, UNKNOWN, nearest), nearest, known.max(axis=1))


def _select(run: Run, model: LogisticRegression, pool: Array, answers: list[Answer], count: int) -> list[int]:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import Badge, Clue, DropQuery, RandomSampling, UncertaintySampling

    said = np.full(len(pool), np.nan)
    said[[answer.row for answer in answers]] = [answer.label for answer in answers]
    seed = int(np.random.default_rng([run.seed, len(answers)]).integers(2**31))
    if run.strategy == "random":
        return RandomSampling(random_state=seed).query(pool, said, batch_size=count).tolist()
    clustering = {"cluster_algo_dict": {"random_state": seed}}
    strategy = {
        "margin": functools.partial(UncertaintySampling, method="margin_sampling"),
        "badge": functools.partial(Badge),
        "clue": functools.partial(Clue, **clustering),
        "drop-query": functools.partial(DropQuery, **clustering),
    }[run.strategy or "margin"](random_state=seed)
    # The fourth argument keeps the classifier from being fitted again, on the pool alone.
    return [int(row) for row in strategy.query(pool, said, SklearnClassifier(model), False, batch_size=count)]


def _adapted(run: Run, source: Array, labels: Array, pool: Array) -> Callable[[Array], Array]:
    import skada

    if run.method == "skada-coral":
        pipeline = skada.CORAL(_logistic())
    else:
        components = min(COMPONENTS, *source.shape, len(pool))
        pipeline = skada.SubspaceAlignment(_logistic(), components, run.seed)
    # skada marks the target by a negative domain, and a missing label by −1.
    domains = np.repeat([1, -2], [len(source), len(pool)])
    masked = np.concatenate([labels, np.full(len(pool), -1)])
    pipeline.fit(np.concatenate([source, pool]).astype(float), masked, sample_domain=domains)
    return lambda features: pipeline.predict_proba(features, sample_domain=np.full(len(features), -2))

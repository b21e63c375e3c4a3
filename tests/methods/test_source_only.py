"""Source-only is a fair baseline: as good as logistic regression, and it rejects only with a reason."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import normalize

from adapt.active.algorithm import Algorithm
from adapt.config.params import OpenSet, SourceTraining
from adapt.data.samples import Features
from adapt.methods.source_only import SourceOnly
from adapt.training.source import train_source_model
from adapt.training.task import Source, Task
from tests.helpers.synthetic import clusters, feature_problem


def fit(source, classes, pool):
    model = train_source_model(source, classes, SourceTraining(epochs=2))
    return Algorithm(SourceOnly()).fit(Task(classes, source, model, Features(pool)))


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_with_one_example_a_class_it_matches_logistic_regression_and_rejects_little():
    features, labels, pool, truth = map(torch.from_numpy, clusters(known=60, size=64, per_class=8, shift=0.9))
    first = np.unique(labels, return_index=True)[1]
    model = fit(Source(Features(features[first]), labels[first]), 60, pool)
    reference = LogisticRegression(C=30).fit(normalize(features[first]), labels[first])
    assert (
        model.evidence.probabilities.argmax(dim=1).numpy() == reference.predict(normalize(pool))
    ).mean() > 0.99
    assert (model.predict(pool) == truth).float().mean() > 0.9


def test_the_probe_is_logistic_regression_and_the_scatter_is_the_covariance_within_classes():
    task = feature_problem(noise=1.5).task
    unit, labels, stored = (
        normalize(task.source.samples.vectors),
        task.source.labels,
        task.source_model.classifier,
    )
    expected = (
        LogisticRegression(C=30, tol=1e-6).fit(unit, labels).predict_proba(normalize(task.pool.vectors))
    )
    assert Algorithm(SourceOnly()).fit(task).evidence.probabilities.numpy() == pytest.approx(
        expected, abs=0.01
    )
    residuals = unit - stored.class_means[labels]
    torch.testing.assert_close(stored.scatter.T @ stored.scatter, residuals.T @ residuals / len(unit))


def test_it_rejects_unknowns_where_the_shift_is_mild():
    problem = feature_problem(known=8, unknown=3, size=64, shift=0.3)
    assert problem.figures(problem.run("source-only"))["hos"] > 90


def test_the_sources_examples_to_reject_are_rejected_though_they_are_near_a_class():
    features, labels, *_ = map(torch.from_numpy, clusters())
    rejects = features[labels == 0] + 4 * torch.eye(24)[0]
    model = fit(Source(Features(features), labels, Features(rejects)), 4, features)
    assert (model.predict(rejects) < 0).all() and (model.predict(features) == labels).float().mean() > 0.95


def test_a_source_model_with_no_probe_runs_as_it_is():
    task = feature_problem().task
    task.source_model.classifier.probe.zero_()
    model = Algorithm(SourceOnly()).fit(replace(task, open_set=OpenSet()))
    assert model.head.classifier is task.source_model.classifier

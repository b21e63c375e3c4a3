from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import LogisticRegression
from torch import nn, tensor

from adapt.active.algorithm import Algorithm
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.methods.lcal import Lcal, losses
from adapt.methods.lcal.labelling import UNLABELLED, propagate_answers, pseudo_labels, reliable_labels
from adapt.models.network import Evidence, Network
from adapt.models.source import SourceClassifier
from adapt.openset.entropy import entropy_score, entropy_split, two_means_threshold
from adapt.training.optimisation import rate_factor
from adapt.training.task import Answer, Answers
from tests.helpers.synthetic import Problem, feature_problem

LOG_P = tensor([[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.4, 0.3, 0.3]]).log()
LABELS = tensor([0, 1, UNKNOWN])
ANSWERED, PSEUDO_LABELLED, REJECTED = torch.eye(3, dtype=torch.bool)
BRIEF = {"epochs": 2, "min_steps": 1}
SHORT = {"epochs": 8}


def near(value):
    return approx(value, abs=5e-6)


def on_circle(*degrees):
    angles = tensor(degrees).deg2rad()
    return torch.stack([angles.cos(), angles.sin()], dim=1)


@pytest.fixture(scope="module")
def problem():
    problem = feature_problem(unknown=2, shift=1.5)
    return Problem(replace(problem.task, source=None), problem.truth)


def test_losses_of_the_worked_example():
    assert losses.label_loss(LOG_P, LABELS, ANSWERED, PSEUDO_LABELLED, 0.3).item() == near(0.330146)
    assert losses.information_loss(LOG_P, ~REJECTED).item() == near(0.720425 + 0.155264)
    assert losses.unknown_loss(LOG_P, REJECTED).item() == near(1.108079)


@pytest.mark.parametrize(
    ("options", "dropped"),
    [
        ({}, 0),
        ({"label_loss": False}, 0.330146),
        ({"information_loss": False}, 0.875689),
        ({"unknown_loss": False}, 0.5 * 1.108079),
    ],
)
def test_the_total_loss_and_its_ablations(options, dropped):
    assert Lcal(**options).loss(LOG_P, LABELS, ANSWERED, 0).item() == near(1.759875 - dropped)


def test_an_empty_set_gives_no_loss_and_no_gradient():
    log_p, nobody = LOG_P.clone().requires_grad_(), torch.zeros(3, dtype=torch.bool)
    loss = losses.label_loss(log_p, LABELS, nobody, nobody, 0.3)
    loss = loss + losses.information_loss(log_p, nobody) + losses.unknown_loss(log_p, nobody)
    loss.backward()
    assert loss == 0
    assert not log_p.grad.any()


def test_schedules():
    assert [losses.unknown_weight(done) for done in (0, 0.5, 1)] == near([0.5, 0.744919, 0.962117])
    assert rate_factor(100, decay=10 / 100) == near(0.165560)


@pytest.mark.parametrize(
    ("entropies", "threshold"),
    [([0.1, 0.2, 0.45, 0.6, 0.9], 0.5), ([0.2, 0.2], 0.5), ([0.0, 0.1, 0.3, 0.4], 0.2), ([0.7, 0.9], 0.8)],
)
def test_two_means_threshold(entropies, threshold):
    assert two_means_threshold(tensor(entropies)) == near(threshold)


@settings(max_examples=40)
@given(st.lists(st.floats(0, 1, width=32), min_size=2, max_size=20, unique=True))
def test_the_threshold_lies_midway_between_the_means_of_its_sides(entropies):
    values, threshold = np.array(entropies), two_means_threshold(tensor(entropies))
    assert threshold == approx((values[values > threshold].mean() + values[values <= threshold].mean()) / 2)


def test_the_rule_stores_the_split_as_a_known_score():
    pool = Evidence.of_logits(LOG_P, LOG_P)
    cut = entropy_split(pool)
    assert (1 - cut.known_score(pool)).tolist() == near([0.581672, 0.729847, 0.991159])
    assert 1 - cut.threshold == near(((0.581672 + 0.729847) / 2 + 0.991159) / 2)


def test_an_answer_spreads_to_neighbours_and_the_most_similar_anchor_wins():
    embedding = on_circle(0.0, 10, 25, 40, 41, 180) * tensor([[1], [5], [1], [0.1], [1], [1]])
    answers = Answers.of([Answer(0, 2), Answer(3, UNKNOWN), Answer(4, 1)])
    assert propagate_answers(embedding, answers, 2).tolist() == [2, 2, UNKNOWN, UNKNOWN, 1, UNLABELLED]
    assert propagate_answers(embedding, answers, 0).tolist() == [
        2,
        UNLABELLED,
        UNLABELLED,
        UNKNOWN,
        1,
        UNLABELLED,
    ]
    assert propagate_answers(embedding, Answers.of([]), 15).tolist() == [UNLABELLED] * 6


def test_clustering_mends_a_prediction_and_leaves_out_a_class_never_predicted():
    probabilities = tensor([[0.6, 0.4, 0], [0.6, 0.4, 0], [0.3, 0.3, 0.4], [0, 0.4, 0.6], [0, 0.4, 0.6]])
    assert pseudo_labels(on_circle(0.0, 5, 20, 90, 95), probabilities).tolist() == [0, 0, 0, 2, 2]


def test_answers_correct_both_reliable_sets():
    logits = tensor([[9.0, 0], [0, 9], [0, 0], [9, 0], [0, 0], [9, 0]])
    pool = Evidence.of_logits(logits, on_circle(0.0, 90, 45, 0, 80, 0))
    spread = tensor([UNLABELLED, UNLABELLED, UNLABELLED, UNKNOWN, 1, 1])
    assert reliable_labels(pool, spread, None).tolist() == [0, 1, UNKNOWN, UNKNOWN, 1, 1]
    assert reliable_labels(pool, torch.full((6,), UNKNOWN), None).tolist() == [UNKNOWN] * 6


@pytest.mark.slow
def test_a_gain_without_the_source_data_that_survives_export(problem):
    step = problem.run("lcal", labels=12, **SHORT)
    assert problem.figures(step)["hos"] > max(problem.figures(problem.run("source-only"))["hos"] + 20, 90)
    head = step.model.head
    assert 1 - head.threshold == two_means_threshold(1 - entropy_score(step.model.evidence))
    expected = pytorch_answers(head, step.model.features[:20].numpy())
    assert check_parity(trace_head(head, 24).SerializeToString(), expected) < 1e-4


def test_a_gain_from_an_imported_classifier():
    problem = feature_problem(unknown=2, shift=1.5)
    task = problem.task
    theirs = LogisticRegression().fit(task.source.samples.vectors, task.source.labels)
    classifier, weight = SourceClassifier(24, 4, imported=True), tensor(theirs.coef_)
    classifier.head.load_state_dict(
        {"direction": weight, "length": weight.norm(dim=1), "bias": tensor(theirs.intercept_)}
    )
    problem.task = replace(task, source=None, source_model=Network(nn.Identity(), classifier))
    before = problem.figures(problem.run("source-only"))["hos"]
    assert problem.figures(problem.run("lcal", labels=12, **SHORT))["hos"] > max(before + 20, 90)


def test_a_closed_set_trains_no_row_to_be_unknown():
    task = feature_problem().task
    models = [Algorithm(Lcal(unknown_loss=on, **BRIEF)).fit(task) for on in (False, True)]
    assert torch.equal(models[0].evidence.probabilities, models[1].evidence.probabilities)


@pytest.mark.parametrize("options", [{}, {"pick": "ambiguous"}, {"cluster_share": 0.3}])
def test_one_round_or_five_give_the_same_anchors_and_model(problem, options):
    one, five = (problem.run("lcal", labels=13, rounds=n, shots=1, **BRIEF | options) for n in (1, 5))
    assert [answer.row for answer in one.answers] == [answer.row for answer in five.answers]
    assert torch.equal(one.model.evidence.probabilities, five.model.evidence.probabilities)


def test_each_option_changes_the_model(problem):
    choices = [{}, {"pick": "ambiguous"}, {"cluster_share": 0.3}, {"neighbours": 3}, {"spread": False}]
    choices += [{"trust_spread": True}, {"entropy_threshold": 0.3}, {"train_head": True}]
    models = [problem.run("lcal", labels=6, rounds=1, **BRIEF | options).model for options in choices]
    assert len({tuple(model.evidence.query_score.tolist()) for model in models}) == len(choices)
    assert models[6].head.threshold == approx(0.7)


@pytest.mark.parametrize("size", [1, 5])
def test_a_pool_smaller_than_a_neighbourhood(problem, size):
    tiny = Problem(replace(problem.task, pool=Features(problem.task.pool.vectors[:size])), problem.truth)
    model = tiny.run("lcal", labels=1, rounds=1, **BRIEF).model
    assert model.evidence.probabilities.sum(dim=1).tolist() == near([1] * size)


def test_the_last_layer_stays_the_source_models(problem):
    model = problem.run("lcal", labels=4, **BRIEF).model
    assert torch.equal(model.head.classifier.head.weight, problem.task.source_model.classifier.head.weight)

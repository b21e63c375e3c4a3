from dataclasses import replace

import pytest
import torch
from pytest import approx
from torch import tensor

from adapt.active.algorithm import Algorithm
from adapt.config.params import OpenSet
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.methods.apca import Apca, formulas
from adapt.methods.apca.prototypes import Prototypes
from adapt.methods.apca.training import Training
from adapt.training.optimisation import seeded
from adapt.training.task import Answer
from tests.helpers.synthetic import feature_problem

SMALL = {"width": 32, "steps": 150}
PROTOTYPES = tensor([[0.9, 0.11], [0.1, 0.9]])
NO_ROWS = torch.arange(0)


def near(value):
    return approx(value, abs=5e-6)


@pytest.fixture(scope="module")
def problem():
    return feature_problem(known=6, shift=1.2, noise=0.7)


@pytest.fixture(scope="module")
def open_problem():
    return feature_problem(unknown=2)


def test_only_the_feature_is_normalised():
    logits = formulas.cosine_logits(tensor([[3.0, 4.0]]), tensor([[2.0, 0], [0, 0.5]]), 0.05)
    assert logits[0].tolist() == near([24, 8])


def test_prototypes_move_by_a_share_of_the_new_value():
    prototypes = Prototypes(torch.eye(2), tensor([0, 1]), classes=2, rate=0.1)
    prototypes.update(NO_ROWS, torch.empty(0, 2), tensor([[0.8, 0.2], [0.2, 0.8]]), tensor([0, 1]))
    centres, _ = prototypes.update(NO_ROWS, torch.empty(0, 2), tensor([[1, 0.2], [0.6, 0.6]]), tensor([0, 0]))
    torch.testing.assert_close(prototypes.unlabelled, tensor([[0.8, 0.22], [0.2, 0.8]]))
    torch.testing.assert_close(centres, PROTOTYPES)


def test_a_prototype_uses_whichever_half_it_has():
    prototypes = Prototypes(tensor([[9.0], [4.0]]), tensor([0, 0]), classes=3, rate=0.1)
    fresh = tensor([[2.0]], requires_grad=True)
    centres, exists = prototypes.update(tensor([0]), fresh, tensor([[7.0]]), tensor([1]))
    assert centres[:2].tolist() == [[3], [7]] and exists.tolist() == [True, True, False]
    assert centres.requires_grad and not prototypes.labelled.requires_grad


@pytest.mark.parametrize(
    ("distance", "expected", "loss"),
    [("cosine", [3.195727, 5.577906], 0.088331), ("euclidean", [0.2421, 0.41], 0.612717)],
)
def test_prototype_loss(distance, expected, loss):
    distances = formulas.distances(tensor([[0.6, 0.5]]), PROTOTYPES, distance, 0.05)
    assert distances[0].tolist() == near(expected)
    assert formulas.prototype_loss(distances, tensor([0]), tensor([True, True])) == near(loss)


def test_a_class_with_no_prototype_and_its_examples_are_left_out():
    distances = tensor([[0.2421, 0.41, 0], [1, 2, 3]])
    assert formulas.prototype_loss(distances, tensor([0, 2]), tensor([True, True, False])) == near(0.612717)
    assert formulas.prototype_loss(distances, tensor([0, 2]), tensor([False] * 3)) == 0


def test_consistency_is_averaged_over_the_whole_batch_and_trains_the_strong_view():
    weak = tensor([[0.96, 0.03, 0.01], [0.5, 0.3, 0.2]]).log().requires_grad_()
    strong = tensor([[0.7, 0.2, 0.1]] * 2).log()
    assert formulas.consistency_loss(weak, strong, 0.95, 0.1) == near(0.249482)
    assert formulas.consistency_loss(weak, strong, 0.95, 0) == near(0.356675 / 2)
    assert not formulas.consistency_loss(weak, strong, 0.95, 0.1).requires_grad
    assert formulas.entropy_loss(weak).item() == near(0.610045)


@pytest.mark.parametrize(
    ("variant", "layer", "rises"),
    [
        ("full", "head", True),
        ("full", "projection", False),
        ("ent", "head", False),
        ("ent", "projection", False),
    ],
)
def test_the_entropy_rises_through_the_classifier_and_falls_through_the_extractor(
    problem, variant, layer, rises
):
    with seeded(0):
        run = Training(Apca(variant=variant, width=32), problem.task)
    inputs = problem.task.pool.vectors

    def entropy():
        return formulas.entropy_loss(run.classifier.logits(run.embed(inputs))).item()

    before = entropy()
    run.entropy_term(run.embed(inputs)).backward()
    weight = getattr(run.classifier, layer).weight
    weight.data -= 1e-3 * weight.grad
    assert entropy() > before if rises else entropy() < before


@pytest.mark.slow
def test_every_variant_and_option_gives_its_own_model(problem):
    def fitted(**option):
        model = problem.run("apca", shots=1, width=32, steps=10, **option).model
        return tuple(model.evidence.probabilities[0].tolist())

    options = [{"variant": variant} for variant in ("full", "mme", "ent", "s+t")]
    options += [{f"{term}_weight": 0} for term in ("entropy", "prototype", "consistency", "kld")]
    options += [
        {"distance": "euclidean"},
        {"prototype_gradient": True},
        {"prototype_rate": 1},
        {"confidence": 0},
    ]
    assert len({fitted(**option) for option in options}) == len(options)
    assert fitted(prototype_weight=0, consistency_weight=0) == approx(fitted(variant="mme"), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("shots", [0, 1])
def test_the_unlabelled_pool_brings_a_gain(problem, shots):
    full, supervised = (
        problem.figures(problem.run("apca", shots=shots, variant=variant, **SMALL))["accuracy"]
        for variant in ("full", "s+t")
    )
    assert full > supervised + 4


@pytest.mark.slow
def test_answers_of_unknown_become_a_class_that_is_rejected(open_problem):
    step = open_problem.run("apca", labels=24, rounds=1, strategy="random", **SMALL)
    assert open_problem.figures(step)["hos"] > 90
    head = step.model.head
    check_parity(
        trace_head(head, 24).SerializeToString(), pytorch_answers(head, step.model.features[:8].numpy())
    )


@pytest.mark.slow
def test_source_examples_of_unknown_are_rejected_too(open_problem):
    task, unknown = open_problem.task, torch.from_numpy(open_problem.truth == UNKNOWN)
    strangers = task.pool.vectors[unknown]
    task = replace(task, source=replace(task.source, rejects=Features(strangers[:20])))
    assert (Algorithm(Apca(**SMALL)).fit(task).predict(strangers[20:]) == UNKNOWN).all()


def test_a_closed_set_does_not_train_on_what_was_called_unknown(open_problem):
    task = replace(open_problem.task, open_set=OpenSet(enabled=False))
    run = Training(Apca(), task.with_answers([Answer(0, UNKNOWN), Answer(1, 2)]))
    assert run.labelled.tolist() == [1] and run.unlabelled.tolist() == list(range(2, len(task.pool)))
    assert not run.classifier.rejects


@pytest.mark.slow
def test_it_trains_when_the_whole_pool_is_labelled(problem):
    task = problem.task.with_answers(Answer(row, label) for row, label in enumerate(problem.truth.tolist()))
    model = Algorithm(Apca(**SMALL)).fit(task)
    assert (model.predict(model.features).numpy() == problem.truth).mean() > 0.95

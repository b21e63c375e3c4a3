import copy
from dataclasses import replace

import pytest
import torch
from pytest import approx
from torch import nn, tensor

from adapt.active.algorithm import Algorithm
from adapt.config.params import OpenSet
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.methods.sdm import Sdm, formulas
from adapt.methods.sdm.classifier import SdmClassifier
from adapt.methods.sdm.formulas import MarginLoss
from adapt.methods.sdm.method import VARIANTS
from adapt.models.network import Head
from adapt.openset.entropy import fixed_entropy
from adapt.training.optimisation import seeded
from adapt.training.task import Answer, Answers
from serve.errors import InputError
from tests.helpers.synthetic import feature_problem

WEIGHT = tensor([[1, 0], [0, 1], [-1, 0.5]])
LOGITS = tensor([[1, 0.6]]) @ WEIGHT.T + tensor([0, 0, 0.2])
CLASS_ONE = tensor([[0, 1.0, 0]])
LOSSES = [
    MarginLoss(margin, dynamic, max_logit, printed)
    for margin, dynamic in [(1, False), (0.5, True)]
    for max_logit in (False, True)
    for printed in (False, True)
]
BRIEF = {"epochs": 4, "first_selection": 1, "selection_interval": 1, "min_steps": 1}
SHORT = {"epochs": 14, "first_selection": 2, "selection_interval": 1}


def near(value):
    return approx(value, abs=5e-6)


@pytest.fixture(scope="module")
def problem():
    return feature_problem(shift=1.5)


@pytest.fixture(scope="module")
def open_problem():
    return feature_problem(unknown=2)


def probabilities(task, answers=(), **options):
    return Algorithm(Sdm(**BRIEF | options)).fit(task.with_answers(answers)).evidence.probabilities


@pytest.mark.parametrize(
    ("loss", "value"),
    [
        (MarginLoss(max_logit=False, printed=True), 1.4),
        (MarginLoss(dynamic=True, printed=True), 1.36),
        (formulas.cross_entropy, 1.038401),
        (MarginLoss(), 1.048309),
        (MarginLoss(dynamic=True), 1.148060),
    ],
)
def test_losses_of_the_worked_example(loss, value):
    assert loss(LOGITS, CLASS_ONE).item() == near(value)


def test_hinges_leave_out_the_true_class_at_any_margin():
    scores = LOGITS / LOGITS.norm()
    assert MarginLoss().hinges(scores, CLASS_ONE)[0].tolist() == near([1.315244, 0, 0.133079])
    assert MarginLoss(margin=0.5).hinges(scores, CLASS_ONE)[0].tolist() == near([0.815244, 0, 0])


def test_query_score_of_the_worked_example():
    assert (formulas.score_gradient(LOGITS) @ WEIGHT)[0].tolist() == near([-0.456698, 0.425920])
    expected = formulas.expected_loss_gradient(LOGITS, MarginLoss()) @ WEIGHT
    assert expected[0].tolist() == near([-0.065049, -0.116414])
    scores = [formulas.query_score(LOGITS, WEIGHT, MarginLoss(), weight).item() for weight in (0, 0.01, 1)]
    assert scores == near([0.825884, 0.823497, 0.825884 - 0.238664])


@pytest.mark.parametrize("loss", LOSSES)
def test_closed_form_gradients_match_autograd(loss):
    with seeded(0):
        logits = (2 * torch.randn(50, 6, dtype=torch.float64)).requires_grad_()
        classes = torch.eye(6, dtype=torch.float64)[torch.randint(6, (50,))]
    (gradient,) = torch.autograd.grad(loss(logits, classes).sum(), logits)
    torch.testing.assert_close(loss.gradient(logits, classes), gradient)
    (gradient,) = torch.autograd.grad(formulas.query_score(logits, None, loss, 0).sum(), logits)
    torch.testing.assert_close(formulas.score_gradient(logits), gradient)


def test_the_dynamic_weight_is_held_constant():
    gradient = MarginLoss(dynamic=True, max_logit=False, printed=True).gradient(LOGITS, CLASS_ONE)
    assert gradient[0].tolist() == near([1.4, -1.4, 0])


@pytest.mark.parametrize(
    ("loss", "classes"), [(MarginLoss(), 2), (MarginLoss(max_logit=False), 7), (MarginLoss(dynamic=True), 7)]
)
def test_the_graph_computes_the_query_score_for_tied_and_for_sure_predictions(loss, classes):
    with seeded(0):
        classifier = SdmClassifier(5, classes, loss, 0.01).eval()
        features = torch.randn(60, 5) * torch.logspace(-1, 3, 60).unsqueeze(1)
    for bias in (classifier.bottleneck[0].bias, classifier.head.bias):
        nn.init.zeros_(bias)
    features[0] = 0
    evidence = classifier(features)
    head = Head(classifier, fixed_entropy(evidence))
    expected = pytorch_answers(head, features.numpy())
    top = evidence.probabilities.topk(2).values
    assert 0.005 < (evidence.query_score - (1 - top[:, 0] + top[:, 1])).abs().max() <= 0.0101
    assert check_parity(trace_head(head, 5).SerializeToString(), expected) < 1e-4


def test_a_variant_sets_only_the_switches_left_empty():
    assert Sdm().switches() == (False, True, 0.01)
    assert Sdm(variant="sdm-ag", max_logit=False, gradient_weight=0).switches() == (True, False, 0)


def test_each_variant_and_loss_gives_its_own_scores(problem):
    choices = [{"variant": name} for name in VARIANTS] + [{"loss": "cross-entropy"}, {"loss": "printed"}]
    models = [Algorithm(Sdm(**BRIEF | options)).fit(problem.task) for options in choices]
    assert len({tuple(model.evidence.query_score.tolist()) for model in models}) == len(choices)


def test_rounds_join_on_the_papers_schedule_whatever_their_numbers():
    for numbers in ([0, 1, 2, 3, 4, 5], [0, 2, 3, 7, 8, 20240101]):
        answers = Answers.of(Answer(row, 0, number) for row, number in enumerate(numbers))
        assert Sdm().joining_epochs(answers).tolist() == [0, 10, 12, 14, 16, 18]
    assert Sdm().next_selection(Answers.of([])) == 10


def test_the_query_model_is_the_start_of_the_final_run(problem, monkeypatch):
    answers = [Answer(row, problem.oracle(row), row // 4) for row in range(12)]
    algorithm, states = Algorithm(Sdm(**BRIEF)), []
    query_models = [algorithm.query_model(problem.task.with_answers(answers[:count])) for count in (4, 8)]

    def recorded(description, count, network, draws, *carried, **_):
        for step in range(count):
            yield step
            if not len(draws.state_dict()["rest"]):  # The end of an epoch.
                states.append((draws.state_dict()["count"], copy.deepcopy(network.classifier.state_dict())))

    monkeypatch.setattr("adapt.methods.sdm.method.training_steps", recorded)
    algorithm.fit(problem.task.with_answers(answers))
    assert [size for size, _ in states] == [164, 168, 172, 172]
    for query_model, (_, state) in zip(query_models, states, strict=False):
        torch.testing.assert_close(query_model.head.classifier.state_dict(), state, rtol=0, atol=0)


def test_rounds_beyond_the_last_epoch_are_still_learned(problem):
    answers = [Answer(row, 0, row + 1) for row in range(8)]
    changed = [*answers[:-1], answers[-1]._replace(label=1)]
    assert not torch.equal(
        *(probabilities(problem.task, each, batch_size=200) for each in (answers, changed))
    )


def test_a_selection_after_the_end_is_refused():
    with pytest.raises(InputError, match=r"`first_selection` \(10\) must be below `epochs` \(5\)"):
        Sdm.parse({"epochs": 5}, "options")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_labels_mend_a_shift(seed):
    problem = feature_problem(known=6, shift=1.5, noise=1.0, seed=seed)
    before = problem.figures(problem.run("sdm", **SHORT))["accuracy"]
    after = problem.figures(problem.run("sdm", labels=32, rounds=4, **SHORT))["accuracy"]
    assert after > max(before + 10, 85)


@pytest.mark.slow
def test_unknown_answers_teach_an_open_set_to_reject(open_problem):
    before = open_problem.figures(open_problem.run("sdm", **SHORT))
    after = open_problem.figures(open_problem.run("sdm", labels=24, rounds=4, **SHORT))
    assert after["hos"] > max(before["hos"] + 5, 80)


def test_only_an_open_set_trains_on_examples_to_reject(open_problem):
    task = open_problem.task
    rejecting = replace(task, source=replace(task.source, rejects=Features(torch.ones(3, 24))))
    for enabled in (False, True):
        plain, with_rejects = (replace(each, open_set=OpenSet(enabled=enabled)) for each in (task, rejecting))
        for other in (probabilities(with_rejects), probabilities(plain, [Answer(0, UNKNOWN)])):
            assert torch.equal(probabilities(plain), other) != enabled


def test_little_is_rejected_where_no_query_met_an_unknown(problem):
    task = replace(problem.task, open_set=OpenSet())
    answers = [Answer(row, problem.oracle(row), 1) for row in range(18)]
    model = Algorithm(Sdm(**BRIEF)).fit(task.with_answers(answers))
    assert (model.predict(model.features) == UNKNOWN).sum() == len(task.pool) / 20
    model = Algorithm(Sdm(**BRIEF)).fit(task.with_answers([*answers, Answer(18, UNKNOWN, 1)]))
    assert model.head.threshold == 0.5

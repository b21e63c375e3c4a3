import copy
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn, tensor
from torch.nn.functional import normalize
from torch.testing import assert_close

import adapt
from adapt.active.algorithm import Algorithm
from adapt.config.params import OpenSet, read_yaml
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.methods.needs import Situation, check_needs
from adapt.methods.plr_sa import PlrSa, formulas
from adapt.methods.plr_sa.alignment import Batch, Objective
from adapt.methods.plr_sa.layers import WIDTH, Encoder
from adapt.methods.plr_sa.optimisation import minimise, stratified_batches, within_span
from adapt.training.optimisation import reversal_ramp, seeded
from adapt.training.task import Answer
from serve.errors import InputError
from tests.helpers.synthetic import feature_problem

VARIANTS = ["full", "target-network", "target-svm"]

# A worked example in two dimensions. The source has one row a class, so its rows are its centroids.
SOURCE = tensor([[1.0, 0.0], [0.0, 3.0]])
LABELLED = tensor([[0.8, 0.4], [0.0, 2.0]])
LABELS = tensor([0, 1])
UNLABELLED = tensor([[0.9, 0.1], [0.5, 0.8], [0.2, 2.5]])
PREDICTED = tensor([0, 1, 1])
EXAMPLE = Batch(SOURCE, LABELS, LABELLED, LABELS, UNLABELLED)


def near(value):
    return pytest.approx(value, abs=2e-6)


def objective(**options):
    """With logits equal to the embedding, a discriminator that reads p₀, and only the terms in `options`."""
    off = {"conditional_weight": 0, "soft_weight": 0, "adversarial_weight": 0}
    built = Objective(2, PlrSa(**off | options))
    built.classifier = nn.Identity()
    built.discriminator = nn.Linear(2, 1)
    built.discriminator.load_state_dict({"weight": tensor([[1.0, 0.0]]), "bias": tensor([0.0])})
    return built


def added_by(batch=EXAMPLE, **options):
    """What `options` add to the two cross-entropies, halfway through training."""
    return objective(**options)(batch, 0.5) - objective()(batch, 0.5)


@pytest.fixture(scope="module")
def problem():
    return feature_problem(target_size=40, noise=1.3, shift=0.5, per_class=50, seed=1)


def fit(problem, task=None, **options):
    return Algorithm(PlrSa(**{"steps": 8} | options)).fit(task or problem.task.with_answers(problem.shots(2)))


def test_a_pseudo_label_needs_all_three_votes():
    # The second row is nearer to class 0, though it points towards class 1.
    assert formulas.votes_agree(UNLABELLED, PREDICTED, SOURCE).tolist() == [True, False, True]
    assert formulas.votes_agree(UNLABELLED, 1 - PREDICTED, SOURCE).tolist() == [False, False, False]


def test_target_centroids_weigh_accepted_rows():
    centroids = formulas.target_centroids(LABELLED, LABELS, UNLABELLED[[0, 2]], LABELS, 0.5, 2)
    assert_close(centroids, tensor([[0.833333, 0.3], [0.066667, 2.166667]]))
    assert_close(formulas.target_centroids(LABELLED, LABELS, UNLABELLED[:0], LABELS[:0], 0.5, 2), LABELLED)


@pytest.mark.parametrize(("weight", "expected"), [(0, 1.2), (0.5, 0.816667), (1, 0.6575)])
def test_conditional_loss(weight, expected):
    centroids = formulas.target_centroids(LABELLED, LABELS, UNLABELLED[[0, 2]], LABELS, weight, 2)
    assert formulas.conditional_loss(SOURCE, centroids).item() == near(expected)


def test_soft_labels_and_the_implicit_semantic_loss():
    teacher = formulas.soft_labels(
        tensor([[4.0, 0.0], [2.0, 1.0], [0.0, 4.0], [1.0, 2.0]]), tensor([0, 0, 1, 1]), 5
    )
    assert teacher[0].tolist() == near([0.619904, 0.380096])
    # Class 1 mirrors class 0, so the sum over classes is twice one class's 0.693357.
    logits, labels = tensor([[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]), tensor([0, 1, 1])
    assert formulas.soft_loss(logits, labels, teacher).item() == near(2 * 0.693357)
    assert formulas.implicit_semantic_loss(logits, labels, teacher, 0).item() == near(0.313262)
    assert formulas.implicit_semantic_loss(logits, labels, teacher, 0.1).item() == near(0.351271 + 0.0693357)


def test_domain_loss_is_a_mean_over_rows_and_the_reversal_grows():
    loss = formulas.domain_loss(tensor([math.log(3)]), tensor([0.0, math.log(3)]))
    assert loss.item() == near(-math.log(3 / 4 * 1 / 2 * 1 / 4) / 3)
    assert [reversal_ramp(at) for at in (0, 0.1, 1)] == near([0, 0.462117, 0.999909])


def test_with_every_weight_at_zero_the_two_cross_entropies_remain():
    expected = sum(math.log1p(math.exp(-lead)) for lead in (1, 3, 0.4, 2)) / 2
    assert objective()(EXAMPLE, 0.5).item() == near(expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"iteration_weight": "pseudo-labels"}, 0.816667),
        ({"iteration_weight": "none"}, 0.6575),
        ({}, 0.5 * 0.6575),
        # Class 1's centroid becomes (0.175, 1.825).
        ({"vote": False, "iteration_weight": "pseudo-labels"}, 1 / 36 + 0.09 + 0.175**2 + 1.175**2),
    ],
)
def test_the_conditional_term_under_each_reading(options, expected):
    assert added_by(conditional_weight=0.5, **options).item() == near(0.5 * expected)


def test_a_sample_of_the_pool_weighs_as_much_as_the_pool():
    whole = added_by(EXAMPLE._replace(unlabelled=UNLABELLED.repeat(4, 1)), conditional_weight=1)
    assert_close(added_by(EXAMPLE._replace(sample_weight=4), conditional_weight=1), whole)


def test_the_switch_drops_the_soft_term_only_while_the_source_lags():
    lagging = EXAMPLE._replace(source=tensor([[1.0, 0.0], [3.0, 0.0]]))
    assert added_by(lagging, soft_weight=0.1).item() == near(0)
    assert added_by(lagging, soft_weight=0.1, accuracy_switch=False) > 0.1
    assert added_by(EXAMPLE, soft_weight=0.1) > 0.1


@pytest.mark.parametrize(
    ("options", "reaches_source"),
    [
        ({"conditional_weight": 1}, True),
        ({"soft_weight": 0.5}, False),
        ({"soft_weight": 0.5, "detach_teacher": False}, True),
    ],
)
def test_where_the_gradient_flows(options, reaches_source):
    source, labelled = SOURCE.clone().requires_grad_(), LABELLED.clone().requires_grad_()
    added_by(EXAMPLE._replace(source=source, labelled=labelled), **options).backward()
    assert labelled.grad.norm() > 1e-3
    assert (source.grad.norm() > 1e-3) == reaches_source


def test_the_discriminator_reads_predictions_and_the_encoders_oppose_it():
    unlabelled = UNLABELLED.clone().requires_grad_()
    adversarial = objective(adversarial_weight=0.1)
    adversarial(EXAMPLE._replace(unlabelled=unlabelled), 0.1).backward()

    judge = objective().discriminator
    plain = 0.1 * formulas.domain_loss(
        judge(SOURCE.softmax(1)), judge(torch.cat([LABELLED, unlabelled]).softmax(1))
    )
    for_rows, for_judge = torch.autograd.grad(plain, [unlabelled, judge.weight])
    assert_close(adversarial.discriminator.weight.grad, for_judge)
    assert_close(unlabelled.grad, -0.462117 * for_rows, atol=1e-8, rtol=1e-4)


@pytest.mark.parametrize(("optimiser", "width"), [("sgd", 6), ("adam", 30)])
def test_training_within_the_span_takes_the_same_steps(optimiser, width):
    options = PlrSa(optimiser=optimiser, steps=10)
    with seeded(0):
        plain, wanted = Encoder(30, None).double(), torch.rand(6, WIDTH).double()
        inputs = normalize(torch.randn(4, 30).double())[[0, 1, 2, 3, 3, 3]]
    reduced, untrained = copy.deepcopy(plain), plain(inputs)
    minimise(lambda _: (plain(inputs) - wanted).square().mean(), plain, options)
    with within_span(reduced, inputs, options) as rows:
        assert rows.shape == (6, width)
        minimise(lambda _: (reduced(rows) - wanted).square().mean(), reduced, options)
    assert (plain(inputs) - untrained).abs().max() > 0.01
    assert_close(reduced(inputs), plain(inputs))


@settings(max_examples=25)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=6), st.none() | st.integers(1, 100))
def test_every_batch_holds_every_class_in_proportion(counts, size):
    with seeded(0):
        labels = torch.arange(len(counts)).repeat_interleave(tensor(counts))[torch.randperm(sum(counts))]
        draws = stratified_batches(labels, size)
        for rows in [next(draws) for _ in range(3)]:
            assert len(rows.unique()) == len(rows)
            excess = labels[rows].bincount() - tensor(counts) * min((size or math.inf) / len(labels), 1)
            assert ((excess > -1e-4) & (excess < 1)).all()


@pytest.mark.slow
def test_it_beats_the_target_only_baselines_on_features_of_another_size(problem):
    def accuracy(**options):
        return problem.figures(problem.run("plr-sa", shots=2, hidden_size=64, **options))["accuracy"]

    assert accuracy() > max(accuracy(variant="target-network"), accuracy(variant="target-svm")) + 5


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("variant", VARIANTS[1:])
def test_a_baseline_learns_without_the_source_and_exports(variant, classes):
    easy = feature_problem(known=classes, target_size=30, per_class=10)
    task = replace(easy.task, source=None, open_set=OpenSet()).with_answers(easy.shots(3))
    model = fit(easy, task, variant=variant, steps=40)
    assert (model.predict(model.features).numpy() == easy.truth).mean() > 0.9
    expected = pytorch_answers(model.head, model.features[:5].numpy())
    assert check_parity(trace_head(model.head, 30).SerializeToString(), expected) < 1e-4


def test_rows_answered_unknown_are_not_aligned(problem):
    shots = problem.shots(2)
    last = len(problem.truth) - 1
    answered = problem.task.with_answers([*shots, Answer(last, UNKNOWN)])
    without = replace(problem.task, pool=Features(problem.task.pool.vectors[:last])).with_answers(shots)
    assert_close(fit(problem, answered).evidence.embedding[:last], fit(problem, without).evidence.embedding)


@pytest.mark.slow
@pytest.mark.parametrize(("shots", "hos"), [(1, 50), (3, 90)])
def test_an_open_set_rejects_unknown_classes_that_no_answer_named(shots, hos):
    problem = feature_problem(known=6, unknown=3, target_size=80, size=64, noise=1.0, per_class=25)
    figures = problem.figures(problem.run("plr-sa", shots=shots, hidden_size=64))
    assert figures["hos"] > hos
    assert figures["known_rejected"] < 10


def test_features_that_barely_tell_the_classes_apart_are_not_mostly_rejected():
    weak = feature_problem(known=10, noise=5)
    task = replace(weak.task, open_set=OpenSet()).with_answers(weak.shots(5))
    model = fit(weak, task, variant="target-svm")
    assert (model.predict(model.features) == UNKNOWN).float().mean() < 0.35


@pytest.mark.parametrize(
    ("situation", "reason", "refused"),
    [
        (Situation(unlabelled_classes=["mug"]), "has none of.*mug", VARIANTS),
        (Situation(finetune=True), "fixed features", VARIANTS),
        (Situation(has_source_data=False), "trains on the source data", ["full"]),
        (Situation(new_classes=["mug"]), "class that the source lacks", ["full"]),
        (Situation(source_size=800, target_size=4096), "", []),
    ],
)
def test_needs(situation, reason, refused):
    for variant in VARIANTS:
        if variant in refused:
            with pytest.raises(InputError, match=reason):
                check_needs("plr-sa", PlrSa(variant=variant), situation)
        else:
            check_needs("plr-sa", PlrSa(variant=variant), situation)


def test_the_paper_preset_trains_wide_encoders_on_a_pool_smaller_than_its_features():
    preset = read_yaml(
        (Path(adapt.__file__).parent / "workspace/presets" / "plr-sa-paper.yaml").read_text(), "preset"
    )
    wide = feature_problem(target_size=100, per_class=5)
    model = fit(wide, **preset["method"]["options"] | {"steps": 3})
    assert model.head.classifier.encoder.first.weight.shape == ((100 + WIDTH) // 2, 100)
    np.testing.assert_allclose(model.evidence.embedding.norm(dim=1), 1, atol=1e-5)

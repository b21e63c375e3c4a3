from dataclasses import replace
from typing import get_args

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
from adapt.methods.spl_osda import SplOsda, formulas
from adapt.methods.spl_osda.options import Variant
from adapt.methods.spl_osda.training import Training
from adapt.models import criteria
from adapt.models.network import Evidence
from adapt.openset.self_tuned import known_against_unknown, self_tuned, self_tuned_threshold, top_known
from adapt.training.optimisation import seeded
from tests.helpers.synthetic import feature_problem

BRIEF = {"epochs": 1, "steps": 3}
SURE = tensor([[[0.9, 0.05, 0.05], [0.8, 0.1, 0.1]]])
UNSURE = tensor([[[0.5, 0.3, 0.2], [0.2, 0.4, 0.4]]])


def near(value):
    return approx(value, abs=2e-6)


@pytest.fixture(scope="module")
def problem():
    return feature_problem(unknown=3, shift=0.7)


def training(task, **options):
    with seeded(0):
        return Training(SplOsda(**options), task)


def alignment_gradients(task, reversal=1.0, **options):
    """Of F, G_C and G_aux, from the same weights and batches whatever the options."""
    run = training(task, **options)
    with seeded(0):
        run.alignment_loss(reversal).backward()
    return (
        run.classifier.bottleneck[0].weight.grad,
        run.classifier.main.weight.grad,
        run.auxiliary.weight.grad,
    )


def evidence(outputs):
    """From G_C's K + 1 outputs."""
    return Evidence.of_logits(outputs[:, :-1].log(), outputs)._replace(unknown=outputs[:, -1])


def test_leaky_softmax_and_the_weighted_adversarial_terms():
    auxiliary = formulas.leaky_softmax(tensor([[2.0, 0, -1]] * 2))
    unknown = tensor([0.2, 0.2], requires_grad=True)
    weight = formulas.known_weight(unknown, auxiliary)
    source, target = formulas.adversarial_terms(unknown, weight, sources=1)
    assert auxiliary[0].tolist() == near([0.628485, 0.085056, 0.031290])
    assert weight.tolist() == near([0.595865] * 2) and not weight.requires_grad
    assert (source.item(), target.item()) == near((1.832581 - 1.091971, 1.091971))
    assert formulas.known_weight(unknown, None).tolist() == near([0.8, 0.8])


def test_extreme_outputs_give_finite_losses():
    assert formulas.boundary_loss(tensor([0.0, 1.0])).isfinite().all()
    outputs = formulas.leaky_softmax(tensor([[1e4, -1e4]]))
    assert formulas.auxiliary_loss(outputs, tensor([[0.0, 1.0]])).isfinite()


def test_the_auxiliary_loss_sums_over_classes():
    assert formulas.auxiliary_loss(tensor([[0.5, 0.4, 0.05]] * 2), tensor([[1.0, 0, 0]] * 2)) == near(
        1.255266
    )


def test_nuclear_discrepancy_compares_equally_many_rows():
    source = tensor([[0.9, 0], [0, 0.8]])
    assert formulas.nuclear_discrepancy(source, torch.full((2, 2), 0.3)) == near(-0.55)
    assert formulas.nuclear_discrepancy(source, torch.full((5, 2), 0.3)) == near(-0.55)


@pytest.mark.parametrize(
    ("mass", "pace", "threshold"),
    [
        ([[0.5, 0.1], [0.1, 0.2]], 0.5, 0.866250),
        ([[0.5, 0.1], [0.1, 0.2]], 0.8, 0.914400),
        ([[0.9, 0.05], [0.05, 0.8]], 0.5, 0.433125),
    ],
)
def test_self_tuned_threshold(mass, pace, threshold):
    assert self_tuned_threshold(tensor(mass), pace) == near(threshold)


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_equals_the_mean_over_all_pairs(seed):
    mass = torch.randn(9, 5, generator=torch.Generator().manual_seed(seed)).mul(3).softmax(dim=1)[:, :-1]
    sums = mass[:, None] + mass[None]
    products = ((0.7 * sums) * (0.3 * sums)).sum(dim=2)
    assert self_tuned_threshold(mass, 0.7) == near(1 - products.mean().item())


def test_the_rules_read_the_known_outputs_before_renormalising():
    pool = evidence(tensor([[0.5, 0.1, 0.4], [0.1, 0.2, 0.7]]))
    cut = self_tuned(pool)
    assert cut.threshold == near(0.866250)
    assert cut.known_score(pool._replace(heads=SURE)) == near(0.777508)
    assert top_known(pool).tolist() == near([0.5, 0.2])
    assert known_against_unknown(pool).tolist() == near([5 / 9, 2 / 9])


def test_the_three_criteria():
    assert criteria.entropy(SURE) == near(0.470334)
    assert criteria.consistency(SURE) == near(0.047140)
    assert criteria.confidence(SURE) == near(0.85)
    assert criteria.multi_criteria_score(torch.cat([SURE, UNSURE])).tolist() == near([0.777508, 0.453283])
    assert SplOsda(disagreement="variance").omega(SURE) == near((2 - 0.470334 - 0.00125 + 0.85) / 3)


def test_a_source_example_mixes_with_any_admitted_target_of_its_class():
    labels, pseudo_labels = tensor([0] * 50 + [1, 2]), tensor([0, 0, 0, 1])
    with seeded(0):
        paired, partners = formulas.partners(labels, pseudo_labels, tensor([True, False, True, False]))
    assert paired.tolist() == [True] * 50 + [False, False]
    assert set(partners.tolist()) == {0, 2}
    mixed = formulas.mix(tensor([[4.0], [1.0]]), tensor([True, False]), tensor([[8.0]]), 0.75)
    assert mixed.tolist() == [[5], [1]]


def test_the_classifier_descends_the_adversarial_loss_and_the_extractor_climbs_it(problem):
    run = training(problem.task)
    with seeded(0):
        domains = next(run.source_batches)[0], problem.task.pool.view(run.target_batch())
    embedding = torch.cat([run.embed(inputs) for inputs in domains])
    auxiliary = formulas.leaky_softmax(run.auxiliary(embedding))
    run.adversarial_loss(run.classifier.unknown(embedding), auxiliary, 48).backward()
    on, off = (alignment_gradients(problem.task, adversarial_weight=weight) for weight in (1, 0))
    torch.testing.assert_close(on[0] - off[0], -run.classifier.bottleneck[0].weight.grad)
    torch.testing.assert_close(on[1] - off[1], run.classifier.main.weight.grad)
    torch.testing.assert_close(on[2], off[2])
    torch.testing.assert_close(alignment_gradients(problem.task, reversal=0)[0], off[0])


def test_the_nuclear_term_trains_only_the_auxiliary_classifier(problem):
    on, off = alignment_gradients(problem.task), alignment_gradients(problem.task, nuclear_weight=0)
    assert [torch.equal(*pair) for pair in zip(on, off, strict=True)] == [True, True, False]


def test_mixup_changes_nothing_but_the_heads(problem):
    run = training(problem.task)
    before = {name: value.clone() for name, value in run.network.state_dict().items()}
    run.sgd(run.backbone, run.classifier).step(run.mixup_loss(run.classifier.heads, *run.evaluate_pool()))
    changed = {
        name for name, value in run.network.state_dict().items() if not torch.equal(value, before[name])
    }
    assert changed == {"classifier.heads.weight", "classifier.heads.bias"}


@pytest.mark.parametrize(("threshold", "admitted"), [(0, 1), (1, 0)])
def test_a_threshold_set_by_hand_also_decides_what_is_mixed(problem, capsys, threshold, admitted):
    training(replace(problem.task, open_set=OpenSet(threshold=threshold)), **BRIEF).run()
    assert f"admitted {admitted:.0%} of the pool as known, at h = {threshold:.3f}" in capsys.readouterr().err


@pytest.mark.slow
def test_every_variant_and_option_gives_its_own_model_and_exports(problem):
    options = [{"variant": variant} for variant in get_args(Variant)]
    options += [{"disagreement": "variance"}, {"reversal_ramp": True}, {"joint_batch": True}]
    options += [{"source_share": 0.9}, {"pace": 0.9}]
    results = set()
    for option in options:
        model = problem.run("spl-osda", epochs=1, steps=12, **option).model
        answers = pytorch_answers(model.head, model.features[:4].numpy())
        # Only these change the graph, and the contract test exports the default one.
        if option.get("variant") in ("no-cmmc", "osbp") or "disagreement" in option:
            check_parity(trace_head(model.head, 24).SerializeToString(), answers)
        results.add((*answers["known_score"], answers["threshold"][0]))
    assert len(results) == len(options)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_it_beats_the_source_model_on_a_large_open_set_shift(seed):
    problem = feature_problem(unknown=2, shift=0.8, seed=seed)
    baseline = problem.figures(problem.run("source-only"))["hos"]
    assert problem.figures(problem.run("spl-osda", epochs=3))["hos"] > baseline + 3


@pytest.mark.slow
def test_it_learns_to_reject_the_source_examples_of_unknown(problem):
    rejects = Features(problem.task.source.samples.vectors[problem.task.source.labels == 0][:20] + 0.5)
    task = replace(problem.task, source=replace(problem.task.source, rejects=rejects))
    algorithm = Algorithm(SplOsda(epochs=2))
    plain, taught = (algorithm.fit(each).predict(rejects.vectors) == UNKNOWN for each in (problem.task, task))
    assert plain.sum() < 10 and taught.all()


def test_a_pool_of_one_row_trains(problem):
    task = replace(problem.task, pool=Features(problem.task.pool.vectors[:1]))
    assert Algorithm(SplOsda(**BRIEF)).fit(task).evidence.heads.shape == (1, 5, 4)

"""The default method on seeded clusters: it adapts, does not collapse, and rejects only what it should."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from adapt.active.algorithm import Algorithm
from adapt.config.params import OpenSet, SourceTraining
from adapt.data.rows import UNKNOWN
from adapt.data.samples import Features
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.methods.auto import Auto, method, prior
from adapt.models.network import Network
from adapt.models.source import SourceClassifier
from adapt.training.memo import Memo
from adapt.training.source import train_source_model
from adapt.training.task import Answer, Answers, Source, Task
from tests.helpers.synthetic import Problem, feature_problem


def fit(task, **options):
    return Algorithm(Auto(**options)).fit(task)


def only(problem, rows):
    pool = Features(problem.task.pool.vectors[rows])
    return Problem(replace(problem.task, pool=pool), problem.truth[rows])


def accuracy(model, problem):
    return (model.predict(problem.task.pool.vectors).numpy() == problem.truth).mean()


def rejected(model, problem):
    return (model.predict(problem.task.pool.vectors) == UNKNOWN).float().mean().item()


@pytest.fixture(scope="module")
def deployed():
    """A pool of known classes only, then new known examples, then unknown ones."""
    problem = feature_problem(unknown=3, per_class=300, shift=0.5)
    known = np.flatnonzero(problem.truth != UNKNOWN)
    return only(problem, known[:600]), only(problem, known[600:]), only(problem, problem.truth == UNKNOWN)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_shift_does_not_collapse_the_classes(seed):
    problem = feature_problem(known=8, shift=1.3, noise=1.0, seed=seed)
    step = problem.run("auto")
    sizes = step.model.predict(step.model.features).bincount(minlength=8)
    assert sizes.max() <= 2.5 * 40 and (sizes > 0).sum() >= 6
    assert problem.figures(step)["accuracy"] >= problem.figures(problem.run("source-only"))["accuracy"]


def test_a_few_answers_overrule_a_source_that_is_wrong_everywhere():
    problem = feature_problem(shift=0.3)
    swapped = Problem(problem.task, (problem.truth + 1) % 4)
    assert swapped.figures(swapped.run("auto", labels=8))["accuracy"] > 95


def test_a_cluster_that_is_rejected_on_suspicion_stays_worth_asking_about():
    problem = feature_problem(unknown=1, shift=0.3)
    model, plain = fit(problem.task), fit(problem.task, without=("novelty",))
    suspected = problem.truth == UNKNOWN
    assert (model.evidence.unknown > plain.evidence.unknown)[suspected].all()
    assert torch.equal(model.evidence.query_score, plain.evidence.query_score)
    assert UNKNOWN in {answer.label for answer in problem.run("auto", labels=6, rounds=1).answers}


@pytest.mark.slow
def test_hundreds_of_classes_are_not_all_rejected():
    problem = feature_problem(known=300, unknown=30, size=48, per_class=4, shift=0.5, noise=1.0)
    assert problem.figures(problem.run("auto"))["hos"] > 60


def test_too_many_answers_are_thinned_but_a_rare_class_keeps_its_own(monkeypatch):
    monkeypatch.setattr(method, "MAX_ANSWERS", 50)
    answers = [Answer(row, row % 2 if row < 150 else 2) for row in range(153)]
    kept = method.thinned(Answers.of(answers))
    assert sorted(kept.labels.bincount().tolist()) == [3, 23, 24]


def test_a_pool_with_no_unknowns_is_not_split(deployed):
    pool, new_known, _ = deployed
    model = fit(pool.task)
    assert rejected(model, pool) <= 0.01 and rejected(model, new_known) <= 0.03


def test_unknowns_that_come_after_deployment_are_rejected_as_novel(deployed):
    pool, _, late = deployed
    assert rejected(fit(pool.task), late) > 0.9
    assert rejected(fit(pool.task, without=["novelty"]), late) < 0.1


@pytest.mark.parametrize("loss", [0.05, 0.2])
def test_known_loss_is_the_share_of_new_known_examples_rejected(deployed, loss):
    pool, new_known, _ = deployed
    model = fit(replace(pool.task, open_set=OpenSet(known_loss=loss)))
    assert rejected(model, new_known) == pytest.approx(loss, rel=0.5)


def test_unknowns_in_the_pool_are_found_with_no_labels():
    problem = feature_problem(unknown=3, shift=0.5)
    assert problem.figures(problem.run("auto"))["hos"] > 90
    assert problem.figures(problem.run("auto", without=["likeness"]))["unk"] < 10


def test_answers_of_unknown_reject_a_cluster_that_looks_known():
    problem = feature_problem(shift=0.3)
    rows = np.flatnonzero(problem.truth == 0)
    task = replace(problem.task, open_set=OpenSet()).with_answers(Answer(row, UNKNOWN) for row in rows[:3])
    model = fit(task)
    assert rejected(model, only(problem, rows)) > 0.95
    assert rejected(model, only(problem, problem.truth != 0)) < 0.05


@pytest.mark.parametrize("rejection", [False, True])
def test_a_class_that_the_pool_lacks_is_still_named(rejection):
    problem = feature_problem(known=8, size=64, shift=0.3)
    task = replace(only(problem, problem.truth != 0).task, open_set=OpenSet(enabled=rejection))
    assert accuracy(fit(task), only(problem, problem.truth == 0)) > 0.8


def test_classes_that_the_pool_lacks_do_not_claim_its_unknowns():
    problem = feature_problem(known=10, unknown=4, size=64, shift=0.3)
    narrow = only(problem, problem.truth < 3)
    assert narrow.figures(narrow.run("auto"))["hos"] > 90


@pytest.mark.parametrize("label", range(3))
def test_a_pool_of_one_class_keeps_its_class(label):
    problem = feature_problem(known=8, size=64, shift=0.3)
    narrow = only(problem, problem.truth == label)
    assert accuracy(fit(replace(narrow.task, open_set=OpenSet())), narrow) > 0.9


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_tiny_pool_leaves_the_sources_classes_intact(size):
    problem = feature_problem(known=8, size=300, shift=0.3)
    assert accuracy(fit(replace(only(problem, slice(size)).task, open_set=OpenSet())), problem) > 0.9


def test_a_small_pool_still_rejects_later_unknowns(deployed):
    pool, new_known, late = deployed
    model = fit(only(pool, slice(50)).task)
    assert rejected(model, late) > 0.5 and rejected(model, new_known) < 0.05


def test_near_copies_in_the_pool_do_not_make_new_examples_look_novel(deployed):
    pool, new_known, _ = deployed
    originals = pool.task.pool.vectors[:200]
    copies = originals + 0.05 * torch.randn(originals.shape, generator=torch.Generator().manual_seed(0))
    model = fit(replace(pool.task, pool=Features(torch.cat([originals, copies]))))
    assert rejected(model, new_known) <= 0.05


def test_a_new_class_is_predicted_only_once_an_answer_names_it():
    problem = feature_problem(unknown=1, shift=0.3)
    wider = Network(nn.Identity(), problem.task.source_model.classifier.widened(range(4), 5))
    task, newcomers = replace(problem.task, classes=5, source_model=wider), problem.truth == UNKNOWN
    assert rejected(fit(task), only(problem, newcomers)) > 0.9
    model = fit(task.with_answers(Answer(row, 4) for row in np.flatnonzero(newcomers)[:3]))
    assert (model.predict(task.pool.vectors[newcomers]) == 4).float().mean() > 0.9


def test_known_loss_holds_on_the_pool_itself():
    problem = feature_problem(known=2, shift=0.3)
    task = replace(problem.task, open_set=OpenSet(known_loss=0.05))
    answered = task.with_answers(Answer(row, label) for row, label in enumerate(problem.truth))
    assert rejected(fit(task), problem) <= 0.07 and rejected(fit(answered), problem) <= 0.07


def test_known_loss_counts_the_known_examples_that_the_model_wrongly_rejects():
    problem = feature_problem(known=8, shift=1.3)
    task = replace(problem.task, open_set=OpenSet())
    assert rejected(fit(task), problem) > 0.1
    assert rejected(fit(replace(task, open_set=OpenSet(known_loss=0.05))), problem) < 0.051


def test_known_loss_does_not_undo_answers_of_unknown(deployed):
    late = only(deployed[2], slice(60))
    task = replace(late.task, open_set=OpenSet(known_loss=0.05))
    assert rejected(fit(task.with_answers(Answer(row, UNKNOWN) for row in range(30))), late) > 0.95


def test_a_pool_with_two_examples_a_class_keeps_its_classes_apart():
    problem = feature_problem(known=12, per_class=20, shift=0.3)
    small = only(problem, [answer.row for answer in problem.shots(2)])
    assert accuracy(fit(small.task), problem) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_pool_with_fewer_examples_than_classes_is_at_most_two_points_under_the_source(seed):
    problem = feature_problem(known=24, per_class=10, shift=0.4, noise=0.8, seed=seed)
    small = only(problem, slice(20))
    assert accuracy(fit(small.task), problem) >= accuracy(small.run("source-only").model, problem) - 0.02


def test_a_users_own_linear_head_is_enough_to_find_unknowns():
    problem = feature_problem(unknown=3, shift=0.5)
    head = SourceClassifier(24, 4, imported=True)
    head.head.direction.data = problem.task.source_model.classifier.class_means.clone()
    own = Problem(
        replace(problem.task, source=None, source_model=Network(nn.Identity(), head)), problem.truth
    )
    assert own.figures(own.run("auto"))["hos"] > 90


def test_a_large_pool_is_learnt_from_a_sample_and_every_answer(monkeypatch):
    monkeypatch.setattr(method, "MAX_ANCHORS", 60)
    problem = feature_problem(shift=0.5)
    swapped = Problem(problem.task, (problem.truth + 1) % 4)
    model = fit(problem.task.with_answers(Answer(row, swapped.oracle(row)) for row in range(140, 160)))
    assert len(model.head.classifier.anchors) == 60 + 4 and accuracy(model, swapped) > 0.95


@pytest.mark.parametrize("pool", [torch.zeros(70, 24), torch.ones(70, 24), torch.ones(1, 24)])
def test_a_pool_with_no_variety_still_gives_a_model(deployed, pool):
    model = fit(replace(deployed[0].task, pool=Features(pool)))
    assert model.head(deployed[1].task.pool.vectors).known_score.isfinite().all()


def answered(problem, count):
    return problem.task.with_answers(Answer(row, problem.oracle(row)) for row in range(count))


@pytest.fixture(scope="module")
def misleading():
    """Tight clusters that say nothing of the class, which lies in one faint direction. Then new examples."""
    problem = feature_problem(per_class=200, shift=0.3)
    features = problem.task.pool.vectors.clone()
    features[:, 0] = torch.randn(len(features), generator=torch.Generator().manual_seed(0))
    whole = Problem(replace(problem.task, pool=Features(features)), (features[:, 0] > 0).long().numpy())
    return only(whole, slice(400)), only(whole, slice(400, None))


def test_answers_overrule_clusters_that_mislead(misleading):
    pool, new = misleading
    assert accuracy(fit(answered(pool, 150)), new) > 0.85


def test_certainty_is_calibrated_on_new_examples_and_ranks_right_above_wrong():
    problem = feature_problem(known=6, per_class=300, shift=0.8, noise=2.2)
    pool, new = only(problem, slice(600)), only(problem, slice(600, None))
    outputs = pool.run("auto", labels=120, rounds=3).model.head(new.task.pool.vectors)
    right = outputs.label.numpy() == new.truth
    assert right.mean() < 0.9 and outputs.certainty.mean().item() == pytest.approx(right.mean(), abs=0.05)
    assert outputs.certainty[right].mean() > outputs.certainty[~right].mean() + 0.15


def test_selection_reaches_a_confident_mistake_in_a_class_with_no_answer():
    problem = feature_problem(known=6, shift=0.2)
    features, truth = problem.task.pool.vectors.clone(), problem.truth
    # Two classes overlap, and would draw every query.
    mixed = torch.from_numpy(truth < 2)
    features[mixed] = features[mixed].lerp(features[mixed].mean(dim=0), 0.8)
    hard = Problem(replace(problem.task, pool=Features(features)), np.where(truth < 4, truth, 9 - truth))
    step = hard.run("auto", labels=30, rounds=5)
    assert {answer.label for answer in step.answers} == set(range(6))
    assert accuracy(step.model, only(hard, truth >= 4)) > 0.9


def test_an_answered_class_does_not_take_the_images_of_a_similar_one():
    rng, truth = np.random.default_rng(0), np.arange(160) % 20
    centres = rng.normal(size=(10, 64)).repeat(2, axis=0) + 0.2 * rng.normal(size=(20, 64))
    photos = torch.from_numpy(centres[truth] + 0.3 * rng.normal(size=(2, 160, 64))).float()
    source = Source(Features(photos[0, :20]), torch.arange(20))
    model = train_source_model(source, 20, SourceTraining(epochs=1))
    pairs = Problem(Task(20, source, model, Features(photos[1]), open_set=OpenSet(enabled=False)), truth)
    one_of_each_pair = pairs.task.with_answers(Answer(row, row) for row in range(0, 20, 2))
    assert accuracy(fit(one_of_each_pair), only(pairs, truth % 2 == 1)) > 0.95


def test_a_new_class_is_learnt_from_one_answer_among_many():
    problem = feature_problem(unknown=1, shift=0.3)
    wider = Network(nn.Identity(), problem.task.source_model.classifier.widened(range(4), 5))
    named = Problem(replace(problem.task, classes=5, source_model=wider), problem.truth % 5)
    rows = [*np.flatnonzero(named.truth < 4)[:20], np.flatnonzero(named.truth == 4)[0]]
    model = fit(named.task.with_answers(Answer(row, named.oracle(row)) for row in rows))
    assert accuracy(model, only(named, named.truth == 4)) > 0.9


def test_the_sources_examples_to_reject_are_rejected_and_the_pool_is_not(deployed):
    pool, new_known, late = deployed
    source = replace(pool.task.source, rejects=late.task.pool)
    model = fit(replace(pool.task, source=source), without=["novelty"])
    assert rejected(model, late) > 0.9 and rejected(model, new_known) < 0.03


def test_the_prior_is_fitted_once_and_a_stored_one_gives_the_same_model(tmp_path, monkeypatch):
    problem, graphs, graph = feature_problem(unknown=2, size=400), [], prior.Graph
    expected = fit(answered(problem, 9)).evidence
    monkeypatch.setattr(prior, "Graph", lambda *arguments: graphs.append(1) or graph(*arguments))
    fit(replace(problem.task, memo=Memo(tmp_path)))
    again = fit(replace(answered(problem, 9), memo=Memo(tmp_path))).evidence
    torch.testing.assert_close(again, expected, rtol=0, atol=0)
    assert len(graphs) == 1


def test_a_model_of_many_noisy_answers_exports_within_tolerance(misleading):
    pool, new = misleading
    head = fit(answered(pool, 400)).head
    check_parity(
        trace_head(head, 24).SerializeToString(), pytorch_answers(head, new.task.pool.vectors[:40].numpy())
    )


def test_images_of_broad_classes_are_not_rejected_for_being_untypical():
    random = torch.Generator().manual_seed(0)
    centres, labels = torch.randn(4, 128, generator=random), torch.arange(600) % 4

    def draw():
        typical = 0.12 + 0.7 * torch.rand(600, 1, generator=random) ** 2
        return Features(typical * centres[labels] + torch.randn(600, 128, generator=random))

    source = Source(draw(), labels)
    task = Task(4, source, train_source_model(source, 4, SourceTraining(), 0, nn.Identity()), draw())
    assert rejected(fit(task), Problem(task, labels.numpy())) <= 0.05


def test_a_pool_of_one_class_is_not_split_into_typical_and_unknown_images():
    random = torch.Generator().manual_seed(0)
    centres, labels = torch.randn(10, 128, generator=random), torch.arange(300) % 10
    source = Source(Features(2 * centres[labels] + torch.randn(300, 128, generator=random)), labels)
    typical = torch.where(torch.arange(60) < 20, 2, 0.5).unsqueeze(1)
    pool = Features(typical * centres[0] + torch.randn(60, 128, generator=random))
    task = Task(10, source, train_source_model(source, 10, SourceTraining(), 0, nn.Identity()), pool)
    assert rejected(fit(task), Problem(task, np.zeros(60))) <= 0.05

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.io import savemat

from adapt.active.rounds import simulate
from adapt.benchmark import networks
from adapt.benchmark.peers import PEER_STRATEGIES
from adapt.benchmark.problems import Problems
from adapt.benchmark.scoring import carry_out, scored_rows
from adapt.config.params import SourceTraining
from adapt.data.catalogue import DATASETS, Dataset, Part
from adapt.evaluation.metrics import score
from adapt.query.budget import Budget
from adapt.training.task import Answer
from serve.errors import InputError
from tests.helpers.studies import planned, small_run
from tests.helpers.synthetic import write_pictures


def result(data=None, **settings):
    run = small_run(**settings)
    return carry_out(run, Problems(data).of(run))


@pytest.mark.slow
def test_the_figure_is_that_of_the_final_model_on_the_rows_never_asked_about():
    run = small_run(known=3, budget=8, rounds=2)
    problem = Problems(None).of(run)
    *_, last = simulate(run.algorithm(), problem.task, Budget(8, 2), problem.oracle)
    rest = np.setdiff1d(np.arange(120), [answer.row for answer in last.answers])
    expected = score(last.model.predict(last.model.features).numpy()[rest], problem.truth[rest])
    outcome = carry_out(run, problem, with_curve=True)
    assert outcome.figures["headline"] == expected["hos"]
    assert [labels for labels, _ in outcome.curve] == [0, 4, 8]
    assert outcome.curve[-1][1] == expected["hos"]


@pytest.mark.slow
def test_held_out_scores_only_unseen_rows_and_their_truth_changes_no_answer():
    run = small_run(protocol="held-out", budget=6, rounds=1, audit=3)
    problem = Problems(None).of(run)
    assert scored_rows(run, problem, [Answer(0, 0)]).tolist() == list(range(84, 120))
    figures = carry_out(run, problem).figures
    lied = carry_out(run, replace(problem, truth=np.full(120, 9))).figures
    assert (lied["accuracy"], lied["coverage"], lied["width"]) == (0, 0, figures["width"])
    assert figures["accuracy"] > 60


def test_source_only_has_no_gap_and_its_model_is_trained_once(monkeypatch):
    figures = result(method="source-only").figures
    assert (figures["gap"], figures["labels"]) == (0, 0)
    monkeypatch.delattr(networks, "train_source_model")
    assert result(method="source-only").figures["accuracy"] == figures["accuracy"]


def test_a_noise_source_teaches_nothing():
    assert result(method="source-only", noise_source=True).figures["accuracy"] < 50
    assert result(method="source-only").figures["accuracy"] > 70


def test_what_cannot_work_is_refused_with_the_reason():
    assert "features of one size" in result(method="source-only", task="plain->mapped").refusal
    assert "source data" in result(method="logistic", source_free=True).refusal
    assert "no image is left" in result(budget=120, rounds=1).refusal


@pytest.mark.parametrize("variant", ["full", "target-svm"])
def test_a_budget_does_not_stand_in_for_a_label_in_every_class(variant):
    refusal = result(method="plr-sa", options={"variant": variant, "steps": 2}, budget=20).refusal
    assert "needs a labelled target example of every class" in refusal


def test_the_shfa_split_is_the_published_one(tmp_path):
    rng, labels = np.random.default_rng(0), np.tile([1, 2], 10)
    savemat(tmp_path / "data_amazon.mat", {"features": rng.random((20, 8)), "labels": labels})
    savemat(tmp_path / "data_dslr_600.mat", {"features": (target := rng.random((20, 6))), "labels": labels})
    savemat(tmp_path / "rand_indices.mat", {"source_index": [1, 2, 3, 4], "target_training_index": [1, 20]})
    _, (table,) = planned({"suite": "shfa", "source_training": {"epochs": 1}, "rows": [{}]}, data=tmp_path)
    problem = Problems(tmp_path).of(table.rows[1][1][0].every_run()[0])
    given = sorted(problem.given, key=lambda answer: answer.label)
    assert len(problem.task.source.samples) == 4
    assert np.allclose(
        problem.task.pool.view(torch.tensor([answer.row for answer in given])), target[[0, 19]]
    )


def test_an_error_that_may_pass_is_not_a_refusal():
    def oracle_fails(_):
        raise InputError("the disk is full")

    run = small_run(budget=4, rounds=1)
    problem = Problems(None).of(run)
    object.__setattr__(problem, "oracle", oracle_fails)
    with pytest.raises(InputError, match="the disk is full"):
        carry_out(run, problem)


def field_problem(data, suite, **settings):
    table = {"suite": suite, "source_training": {"epochs": 1}, "source_only": False, "rows": [{}]}
    _, (plan,) = planned(table | settings, data=data)
    run = plan.rows[0][1][0].every_run()[0]
    return run, Problems(data).of(run)


def write_features(path, classes, count, seed):
    labels = np.repeat(list(classes), count)
    np.savez(path, features=np.random.default_rng(seed).normal(size=(len(labels), 8)), labels=labels)


def test_grocery_is_tested_on_the_later_visit_and_withholds_every_third_class(tmp_path):
    for seed, (name, count) in enumerate({"catalogue": 1, "store": 10, "later": 4}.items()):
        write_features(tmp_path / f"grocery-{name}.npz", "abcdef", count, seed)
    run, problem = field_problem(tmp_path, "grocery-open", budget="all")
    assert (problem.classes, run.open_set.enabled) == (list("abde"), True)
    assert (len(problem.task.pool), len(problem.unseen), (problem.truth[60:] < 0).sum()) == (60, 24, 8)
    assert Budget.of(run.query(), 60).total == 60
    assert len(field_problem(tmp_path, "grocery", tasks="catalogue->store")[1].unseen) == 18

    write_features(tmp_path / "grocery-later.npz", "abcdef", 4, seed=9)
    assert field_problem(tmp_path, "grocery-open", budget="all")[0] != run


def test_a_closed_field_suite_drops_the_classes_that_the_source_lacks(tmp_path):
    with pytest.raises(InputError, match="needs the image folder waste/trashnet"):
        field_problem(tmp_path, "waste")
    write_features(tmp_path / "waste-trashnet.npz", "ab", 5, 0)
    write_features(tmp_path / "waste-web.npz", "abc", 10, 1)
    assert sorted(field_problem(tmp_path, "waste")[1].truth) == [0] * 10 + [1] * 10
    assert sorted(field_problem(tmp_path, "waste-open")[1].truth) == [-1] * 10 + [0] * 10 + [1] * 10


@pytest.mark.slow
def test_a_field_suite_reads_images_once_a_backbone_is_set(tmp_path, monkeypatch):
    monkeypatch.setattr("adapt.training.source.FROM_SCRATCH", SourceTraining(epochs=1))
    for seed, name in enumerate(["trashnet", "web"]):
        write_features(tmp_path / f"waste-{name}.npz", "ab", 5, seed)
        write_pictures(tmp_path / "waste" / name, ["x", "y"], 4, shifted=bool(seed))
    _, problem = field_problem(tmp_path, "waste", backbone="small-cnn", image_size=8)
    assert problem.classes == ["x", "y"]


def test_the_kernel_ridge_learns_unknown_and_knows_when_it_is_right():
    assert result(method="kernel-ridge", known=3, budget=0).figures["unk"] == 0
    figures = result(method="kernel-ridge", known=3, budget=30, rounds=2).figures
    assert figures["hos"] > 70
    assert figures["auroc"] > 0.7
    assert figures["certainty_ece"] < 0.2


@pytest.mark.slow
def test_fine_tuning_with_published_shots(tmp_path, monkeypatch):
    parts = {"webcam": Part(images=18), "amazon": Part(images=18)}
    monkeypatch.setitem(DATASETS, "office31", Dataset("", 3, parts))
    for name in parts:
        write_pictures(tmp_path / "office31" / name, ["a", "b", "c"], 6, shifted=name == "amazon")
    (tmp_path / "labeled_target_images_amazon_1.txt").write_text(
        "amazon/images/a/0.png 0\namazon/images/c/5.png 2\n"
    )
    table = {"suite": "office31-few-shot", "shots": 1, "backbone": "small-cnn", "image_size": 16}
    _, (plan,) = planned(
        table | {"finetune": True, "source_training": {"epochs": 1}, "rows": [{}]}, data=tmp_path
    )
    run = plan.rows[0][1][0].every_run()[0]
    problem = Problems(tmp_path).of(run)
    assert problem.task.finetune
    assert sorted(answer.label for answer in problem.given) == [0, 2]
    assert carry_out(run, problem).figures["accuracy"] > 60


@pytest.mark.slow
@pytest.mark.parametrize("strategy", PEER_STRATEGIES)
def test_a_peer_learns_unknown_from_its_answers(strategy):
    figures = result(method="logistic", strategy=strategy, known=3, budget=30, rounds=2).figures
    assert figures["labels"] == 30
    assert figures["hos"] > 60


@pytest.mark.slow
@pytest.mark.parametrize("method", ["skada-coral", "skada-subspace"])
def test_a_peer_adapts_with_no_labels(method):
    figures = result(method=method, protocol="held-out").figures
    assert figures["labels"] == 0
    assert figures["accuracy"] > 60

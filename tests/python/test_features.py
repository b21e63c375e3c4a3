"""`Learner` on arrays."""

import copy
import gc
import importlib.metadata
import logging
import os
import pickle
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import torch

import acclimate
from adapt.utils.console import logger
from adapt.workspace import layout
from tests.helpers.workspaces import Project


def learner_of(arrays, **parameters):
    return acclimate.Learner.from_features(*arrays[:3], epochs=6, **parameters)


def taught(arrays, rounds=2, **parameters):
    learner = learner_of(arrays, **parameters)
    for _ in range(rounds):
        learner.teach({row: arrays[3][row] for row in learner.query(6)})
    return learner


def version(learner, folder):
    return acclimate.load(learner.export(folder / "model.onnx")).metadata.model_version


def test_answers_improve_the_model_and_the_exported_file_answers_alike(arrays, tmp_path):
    *_, pool, truth = arrays
    learner = taught(arrays)
    figures = learner.evaluate((pool, truth))
    assert figures["examples"] == 180 - 12 and figures["hos"] >= max(90, figures["source_only"]["hos"])
    predictions = learner.predict(pool)
    assert predictions == acclimate.load(learner.export(tmp_path / "new/model.onnx")).predict(pool)
    assert [one.label for one in predictions] == [one.label for one in learner.predict()]
    said = predictions.to_frame().assign(truth=truth).drop(index=map(int, learner.answers))
    assert 100 * (said.label.fillna("unknown") == said.truth).mean() == pytest.approx(
        figures["accuracy"], abs=0.01
    )


def test_ids_are_row_numbers_as_strings_and_none_is_asked_twice(arrays):
    learner = learner_of(arrays)
    first = learner.query(16)
    assert len(set(first)) == 16 and set(first) <= {str(row) for row in range(180)}
    assert learner.query(16) == first and learner.query(0) == []
    learner.teach({int(first[0]): "ANT", np.int64(first[1]): None, first[2]: "skip"})
    assert learner.answers == {first[0]: "ant", first[1]: "unknown", first[2]: "skip"}
    assert len(rest := learner.query(1000)) == 177 and not set(rest) & set(learner.answers)
    learner.teach([(first[0], "bee")])
    assert learner.answers[first[0]] == "bee"


def test_with_no_count_the_budget_sets_the_batches(arrays):
    learner, sizes = learner_of(arrays, budget=10, query={"rounds": 2}), []
    while batch := learner.query():
        sizes.append(len(batch))
        learner.teach({row: arrays[3][row] for row in batch})
    assert sizes == [5, 5]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"1": "ant", "2": "be"}, "Did you mean 'bee'"),
        ({"1": "ant", "180": "bee"}, "'180' is not in the target;"),
        (pandas.DataFrame({"id": [1, 2], "label": ["ant", "bee"]}), "a dict from id to class"),
        ({"1": "ant", "2": float("nan")}, "'nan' of '2' is not a class"),
        ([("1", "ant"), (1, "bee")], "keep one answer"),
        (["10", "11"], "a dict from id to class"),
    ],
)
def test_one_wrong_answer_stops_them_all(arrays, answers, message):
    learner = learner_of(arrays)
    with pytest.raises(acclimate.LabelError, match=message):
        learner.teach(answers)
    assert learner.answers == {}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"budgt": 3}, "Did you mean 'budget'"),
        ({"query": {"rounds": 0}}, "query.rounds"),
        ({"method": "sdn"}, "Did you mean 'sdm'"),
        ({"options": {"nothing": 1}}, "'nothing' is not a parameter"),
        ({"budget": 5, "query": {"budget": 7}}, "query.budget is given twice"),
        ({"target": "other.npz"}, "data.target is given twice"),
        ({"open_set": False}, "a group of keys and values, not False"),
        ({"known": 1.5}, "data.known: Input should"),
        ({"cluster": np.zeros((50, 50))}, "^.{0,150}$"),
        ({"finetune": True}, "no backbone to fine-tune"),
    ],
)
def test_a_wrong_parameter_is_named(arrays, parameters, message):
    with pytest.raises(acclimate.ParameterError, match=message):
        learner_of(arrays, **parameters)


def test_wrong_arrays_are_named(arrays):
    xs, ys, pool, _ = arrays
    with pytest.raises(acclimate.InputError, match="xs has 120 rows"):
        acclimate.Learner.from_features(xs, ys[1:], pool)
    with pytest.raises(acclimate.InputError, match="give `ys`"):
        acclimate.Learner.from_features(xs, None, pool)
    with pytest.raises(acclimate.InputError, match="but xs has only 'ant'"):
        acclimate.Learner.from_features(xs, ["ant"] * len(xs), pool)
    source, target = (pandas.DataFrame(rows).add_prefix("f") for rows in (xs, pool))
    with pytest.raises(acclimate.InputError, match=r"^the pool does not have"):
        acclimate.Learner.from_features(source, ys, target.rename(columns={"f1": "other"}))
    pool[3, 1] = np.nan
    with pytest.raises(acclimate.InputError, match="the pool, row 3"):
        acclimate.Learner.from_features(xs, ys, pool)


def test_parameters_reach_the_model(arrays):
    closed = learner_of(arrays, open_set={"enabled": False}, seed=np.int64(3), new_classes={"eel": 1}.keys())
    assert closed.classes == ["ant", "bee", "cat", "dog", "eel"]
    assert not any(one.unknown for one in closed.predict())


def test_a_precision_brings_an_audit(arrays, tmp_path):
    folder = learner_of(arrays, precision=0.9).save(tmp_path / "work")
    assert "audit: auto" in (folder / "params.yaml").read_text()


def test_data_frames_are_matched_by_name_here_and_in_the_saved_workspace(arrays, tmp_path):
    xs, ys, pool, truth = arrays
    names = [f"f{number}" for number in range(24)]
    source, target = pandas.DataFrame(xs, columns=names), pandas.DataFrame(pool, columns=names)
    straight, reversed_ = (taught((source, ys, frame, truth), 1) for frame in (target, target[names[::-1]]))
    assert straight.predict(target) == reversed_.predict(target[names[::-1]])
    assert Project(reversed_.save(tmp_path / "work")).build().version == version(straight, tmp_path)


def test_tensors_serve_as_features_classes_and_ids(arrays):
    xs, ys, pool, _ = arrays
    numbers = torch.tensor(np.unique(ys, return_inverse=True)[1])
    source, target = torch.tensor(xs, requires_grad=True), torch.tensor(pool).bfloat16()
    learner = acclimate.Learner.from_features(source, numbers, target, epochs=1, new_classes=range(4, 6))
    learner.teach(zip(torch.tensor([7, 8]), torch.tensor([2, 5]), strict=True))
    assert learner.answers == {"7": "2", "8": "5"}


def test_a_data_frames_ids_and_labels_are_not_features_and_its_columns_may_differ_in_type(arrays):
    xs, ys, pool, _ = arrays
    plain = [pandas.DataFrame(rows).add_prefix("f").assign(f0=1.0) for rows in (xs, pool)]
    mixed = [one.astype("Float64").assign(f0=True, id=range(len(one)), label=3) for one in plain]
    first, second = (learner_of((source, ys, target)) for source, target in (plain, mixed))
    assert first.predict() == second.predict()


@pytest.mark.slow
def test_a_test_set_and_a_truth_may_be_arrays_and_are_saved(arrays, tmp_path):
    xs, ys, pool, truth = arrays
    test = pool[::2], truth[::2]
    learner = learner_of((xs, ys, pool[1::2]), test=test, truth=truth[1::2], budget=4, rounds=1)
    assert learner.evaluate() == learner.evaluate(test) and learner.evaluate()["examples"] == 90
    workspace = Project(learner.save(tmp_path / "work")).build()
    assert workspace.version == version(learner, tmp_path) and len(workspace.rows(layout.QUERIES)) == 4
    with pytest.raises(acclimate.InputError, match="a pair"):
        learner.evaluate((pool, None))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_copy_is_refused_since_it_would_overwrite_the_originals_model(arrays, duplicate):
    with pytest.raises(TypeError, match="use `save"):
        duplicate(learner_of(arrays))


def test_the_package_has_a_version():
    assert acclimate.__version__ == importlib.metadata.version("acclimate")


def test_the_first_use_leaves_seeded_numbers_alone():
    code = (
        "import random, acclimate; state = random.getstate(); acclimate.show_progress(False);"
        "assert state == random.getstate()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_is_a_good_guest(arrays, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(logger, "handlers", [logging.NullHandler()])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def state():
        seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return os.getcwd(), seeds, torch.get_num_threads(), torch.is_grad_enabled()  # noqa: PTH109

    before = state()
    learner = taught(arrays)
    learner.evaluate(arrays[2:])
    assert state() == before and tuple(capfd.readouterr()) == ("", "")
    del learner
    gc.collect()
    assert not list(tmp_path.glob("acclimate-*"))


@pytest.mark.slow
def test_two_learners_in_two_threads_give_what_each_gives_alone(arrays, tmp_path):
    def run(seed):
        return version(taught(arrays, seed=seed), tmp_path / str(seed))

    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(run, (0, 1)))
    assert together == [run(0), run(1)] and together[0] != together[1]


def test_predict_takes_any_tensor_and_load_names_a_wrong_device(arrays, tmp_path):
    learner, rows = learner_of(arrays), torch.from_numpy(arrays[2][:3]).bfloat16()
    expected = learner.predict(rows.float().numpy())
    assert learner.predict(rows.requires_grad_()) == learner.predict(list(rows)) == expected
    with pytest.raises(acclimate.ParameterError, match="not 'gpu'"):
        acclimate.load(learner.export(tmp_path / "model.onnx"), device="gpu")

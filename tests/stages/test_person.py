"""Rounds with no truth file, answered through labels.csv."""

import numpy as np
import pytest

from adapt.methods import METHODS
from adapt.workspace import layout
from serve.errors import InputError
from tests.helpers.methods import QUICK
from tests.helpers.synthetic import clusters
from tests.helpers.workspaces import NAMES, feature_files, init


def answer_batch(workspace, files, count=None):
    batch = workspace.rows(layout.TO_LABEL)[:count]
    workspace.answer(row | {"label": files.answer(row["id"])} for row in batch)
    return batch


@pytest.mark.parametrize("method", METHODS)
def test_the_same_answers_through_labels_csv_give_the_same_model(tmp_path, files, method):
    options = ["--method", method, "--budget", 12, "--rounds", 2, "--set", f"method.options={QUICK[method]}"]
    # One example of each class to start from, which plr-sa needs.
    given = [{"id": id, "label": label, "kind": "given"} for label, id in _one_of_each(files).items()]
    simulated = init(tmp_path / "simulated", *files.options(), *options).answer(given).build()
    person = init(tmp_path / "person", *files.options(truth=False), *options).answer(given).build()
    while answer_batch(person, files):
        person.build(start="adapt")
    assert person.rows(layout.QUERIES) == simulated.rows(layout.QUERIES)
    assert len(person.rows(layout.QUERIES)) == 4 + 12 * METHODS[method].takes_labels
    assert person.version == simulated.version


def _one_of_each(files):
    return {label: id for id, label in files.labels.items() if files.answer(id) != "unknown"}


def test_with_no_labels_there_is_a_working_model_and_a_first_batch(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(truth=False)).build()
    batch = workspace.rows(layout.TO_LABEL)
    assert [(row["label"], row["round"]) for row in batch] == [("", "1")] * 2
    labels = workspace.model.run(files.features)["label"]
    assert workspace.metrics["called_unknown"] == pytest.approx(100 * (labels < 0).mean(), abs=0.01)


def test_a_half_answered_round_is_topped_up_and_a_skip_is_not_asked_again(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(truth=False), "--budget", 20, "--rounds", 2).build()
    skipped = workspace.rows(layout.TO_LABEL)[-1] | {"label": "Skip"}
    done = [*answer_batch(workspace, files, 4), skipped]
    batch = workspace.answer([skipped]).build(start="adapt").rows(layout.TO_LABEL)
    assert [row["round"] for row in batch] == ["1"] * 5
    assert not {row["id"] for row in batch} & {row["id"] for row in done}


def test_answers_typed_into_the_batch_file_are_never_overwritten(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(truth=False)).build()
    (workspace.root / layout.TO_LABEL).write_text("id,label\nt5,cat\n")
    for start in ("fingerprint", "adapt"):
        with pytest.raises(InputError, match="labels import"):
            workspace.build(start=start)
    assert workspace.rows(layout.TO_LABEL) == [{"id": "t5", "label": "cat"}]


def test_a_new_name_is_a_typo_until_it_is_listed_as_a_class(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(truth=False))
    eels = [id for id, label in files.labels.items() if label == "eel"]
    workspace.answer({"id": id, "label": "eel"} for id in eels[:3])
    with pytest.raises(InputError, match="acclimate classes add"):
        workspace.build()
    model = workspace.set("data.new_classes", ["eel"]).build().model
    assert model.metadata.classes == ["ant", "bee", "cat", "dog", "eel"]
    others = files.features[[int(id[1:]) for id in eels[3:]]]
    assert (model.run(others)["label"] == 4).mean() > 0.8


def test_a_new_class_with_no_answer_is_reported_and_never_predicted(tmp_path, files, capsys):
    workspace = init(tmp_path / "work", *files.options(truth=False), "--set", "data.new_classes=[eel]")
    model = workspace.build().model
    assert "has an example of 'eel'" in capsys.readouterr().err
    assert 4 not in model.run(files.features)["label"]


def test_answers_follow_their_examples_when_the_pool_is_renamed_and_grows(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(truth=False), "--budget", 20).build()
    answered = answer_batch(workspace, files)
    ids = [f"moved/{id}" for id in files.labels] + ["extra"]
    np.savez(files.target, features=np.vstack([files.features, files.features[:1] + 0.1]), ids=ids)
    kept = workspace.build().rows(layout.QUERIES)
    assert [row["id"] for row in kept] == [f"moved/{row['id']}" for row in answered]


def test_an_audit_estimates_accuracy_and_does_not_train(tmp_path, files):
    options = [*files.options(truth=False), "--budget", 30, "--rounds", 1, "--set", "query.audit=30"]
    workspace = init(tmp_path / "work", *options).build()
    untrained = workspace.version
    audit = answer_batch(workspace, files)
    model = workspace.build(start="adapt").model
    said = [model.predict([files.features[int(row["id"][1:])]])[0].label or "unknown" for row in audit]
    right = sum(label == files.answer(row["id"]) for label, row in zip(said, audit, strict=True))
    estimate = workspace.metrics["estimate"]
    assert workspace.version == untrained
    assert estimate["accuracy"] == pytest.approx(100 * right / 30, abs=0.01)
    assert estimate["low"] < estimate["accuracy"] <= estimate["high"]


def test_a_test_set_scores_every_past_round(tmp_path, files):
    held_out = feature_files(tmp_path / "more", per_class=10)
    np.savez(tmp_path / "test.npz", features=held_out.features, labels=list(held_out.labels.values()))
    options = [*files.options(truth=False), "--budget", 12, "--rounds", 3, "--test", tmp_path / "test.npz"]
    workspace = init(tmp_path / "work", *options).build()
    for _ in range(2):
        answer_batch(workspace, files)
        workspace.build(start="adapt")
    curve = workspace.rows(layout.CURVE)
    assert [row["labels"] for row in curve] == ["0", "4", "8"]
    assert float(curve[-1]["hos"]) == workspace.metrics["test"]["adapted"]["hos"]


def test_an_older_unknown_says_nothing_about_a_newer_class_and_is_asked_again(tmp_path, files):
    source, labels, *_ = clusters(known=4, unknown=2, per_class=30, shift=0.7)
    np.savez(files.source, features=source[labels < 3], labels=NAMES[labels[labels < 3]])
    ids = {name: [id for id, label in files.labels.items() if label == name] for name in ("dog", "fox")}
    workspace = init(tmp_path / "work", *files.options(truth=False), "--budget", 2)
    workspace.answer({"id": id, "label": "unknown", "round": 1} for id in ids["dog"][:2]).build()
    assert workspace.rows(layout.TO_LABEL) == []

    np.savez(files.source, features=source, labels=NAMES[labels])
    dogs = files.features[[int(id[1:]) for id in ids["dog"]]]
    assert {one.label for one in workspace.build().model.predict(dogs)} == {"dog"}
    assert {(row["id"], row["round"]) for row in workspace.rows(layout.TO_LABEL)} == {
        (id, "2") for id in ids["dog"][:2]
    }


def test_an_older_unknown_that_resembles_no_newer_class_still_counts(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(truth=False), "--budget", 3)
    foxes = [id for id, label in files.labels.items() if label == "fox"][:3]
    workspace.answer({"id": id, "label": "unknown", "round": 1} for id in foxes).build()
    workspace.set("data.new_classes", ["eel"]).build()
    assert [row["id"] for row in workspace.rows(layout.QUERIES)] == foxes
    assert workspace.rows(layout.TO_LABEL) == []


def test_every_target_that_init_is_given_joins_the_pool(tmp_path, files):
    for name, half in zip("ab", np.split(files.features, 2), strict=True):
        np.savez(tmp_path / f"{name}.npz", features=half)
    targets = ["--target", tmp_path / "a.npz", "--target", tmp_path / "b.npz"]
    both = init(tmp_path / "both", "--source", files.source, *targets, "--set", "source_training.epochs=6")
    assert both.build().version == init(tmp_path / "one", *files.options(truth=False)).build().version

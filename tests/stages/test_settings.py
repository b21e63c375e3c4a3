"""Each kind of workspace that `init` can make, and the ones that it refuses."""

from unittest.mock import Mock

import numpy as np
import pytest

from adapt.data import feature_files as reading
from adapt.workspace import layout
from adapt.workspace.creation import PRESETS
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.workspaces import feature_files, init


def test_a_closed_set_never_says_unknown(tmp_path, files):
    outputs = init(tmp_path / "work", *files.options(), "--closed-set").build().model.run(files.features)
    assert (outputs["threshold"] == 0).all() and (outputs["label"] >= 0).all()


def test_a_fixed_threshold_is_exported(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(), "--set", "open_set.threshold=0.75").build()
    assert (workspace.model.run(files.features)["threshold"] == 0.75).all()


def test_a_budget_of_zero_asks_nothing(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(), "--budget", 0).build()
    assert workspace.rows(layout.QUERIES) == workspace.rows(layout.TO_LABEL) == []


def test_a_budget_that_leaves_nothing_to_train_on_or_to_score_says_so(tmp_path, files, capsys):
    options = ["--budget", 999, "--rounds", 1, "--set", "query.audit=999", "--set", "device=CPU"]
    assert "target" not in init(tmp_path / "work", *files.options(), *options).build().metrics
    said = capsys.readouterr().err
    assert "query.audit takes all 180 labels" in said and "Nothing is left to score" in said


def test_a_source_model_that_diverged_is_not_kept(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options(), "--set", "source_training.learning_rate=1e30")
    with pytest.raises(InputError, match=r"lower source_training\.learning_rate"):
        workspace.build(stop="train_source")
    assert not (workspace.root / layout.SOURCE_MODEL).exists()


def test_shots_are_listed_as_asked_and_bridge_unequal_feature_sizes(tmp_path, capsys):
    files = feature_files(tmp_path / "data", unknown=0, target_size=10)
    workspace = init(tmp_path / "work", *files.options(), "--shots", 3, "--closed-set").build()
    assert sorted(row["label"] for row in workspace.rows(layout.QUERIES)) == sorted(
        3 * ["ant", "bee", "cat", "dog"]
    )
    assert workspace.metrics["target"]["adapted"]["accuracy"] > 90
    assert "source_only" not in workspace.metrics["target"]
    assert "the source has 24 features and the target 10" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["auto", "lcal"])
def test_a_source_model_stands_in_for_the_source_data(tmp_path, files, method):
    owner = init(tmp_path / "owner", *files.options(), "--method", "source-only").build()
    files.source.unlink()
    options = ["--target", files.target, "--truth", files.truth, "--method", method]
    workspace = init(tmp_path / "work", "--source-model", owner.root / layout.SOURCE_MODEL, *options).build()
    assert workspace.metrics["target"]["adapted"]["hos"] > owner.metrics["target"]["adapted"]["hos"]
    with pytest.raises(InputError, match="sdm trains on the source data"):
        init(
            tmp_path / "refused",
            "--source-model",
            owner.root / layout.SOURCE_MODEL,
            *options,
            "--method",
            "sdm",
        )


def test_an_input_that_the_pipeline_would_delete_is_refused(tmp_path, files):
    workspace = init(tmp_path / "work", *files.options())
    workspace.set("data.source", None).set("data.source_model", str(layout.SOURCE_MODEL))
    with pytest.raises(InputError, match="copy it to another folder"):
        workspace.build(stop="fingerprint")


def test_a_source_class_named_unknown_supplies_examples_to_reject(tmp_path, files):
    source = dict(np.load(files.source))
    np.savez(
        files.source,
        features=source["features"],
        labels=np.where(source["labels"] == "ant", "Unknown", source["labels"]),
    )
    model = init(tmp_path / "work", *files.options(), "--method", "source-only").build().model
    assert model.metadata.classes == ["bee", "cat", "dog"]
    outputs, is_ant = model.run(source["features"]), source["labels"] == "ant"
    assert outputs["known_score"][is_ant].max() < outputs["known_score"][~is_ant].min()
    assert (outputs["label"][is_ant] < 0).all() and (outputs["label"][~is_ant] >= 0).mean() > 0.9


def test_methods_that_cannot_work_are_refused_before_training(tmp_path):
    files = feature_files(tmp_path / "data", target_size=10)
    with pytest.raises(InputError, match="the source has 24 and the target 10"):
        init(tmp_path / "sizes", *files.options(), "--method", "apca")
    with pytest.raises(InputError, match="the test set has 24 features and the target 10"):
        init(tmp_path / "test", *files.options(), "--test", files.source)
    workspace = init(tmp_path / "labels", *files.options(), "--method", "plr-sa")
    with pytest.raises(InputError, match="none of 'ant', 'bee', 'cat' and 1 more"):
        workspace.build(stop="train_source")
    assert not (workspace.root / layout.SOURCE_MODEL).exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "sdn"], "Did you mean 'sdm'?"),
        (["--set", "query.stratgy=margin"], "Did you mean 'strategy'?"),
        (["--set", "query.strategy"], "KEY=VALUE"),
        (["--set", "seed.x=1"], "seed is a value"),
        (["--set", "method.options.nothing=1"], "'nothing' is not a parameter"),
        (["--set", "data.known=[ant, bea]"], "Did you mean 'bee'?"),
        (["--set", "data.new_classes=[skip]"], "reserved"),
        (["--set", "data.new_classes=eel,fox"], "write [eel,fox] for several names"),
        (["--set", "data.new_classes=[eel"], "line 1 is not valid YAML"),
        (["--budget", "2.5"], "whole number"),
        (["--set", "backbone.name="], "backbone.name: this needs a value"),
        (["--rounds", "0"], "query.rounds"),
        (["--finetune"], "no backbone to fine-tune"),
        (["--test", "nowhere.npz"], "does not exist"),
        (["--preset", "sdm-resnet"], "Did you mean 'sdm-resnet50'?"),
        (["--method", "sdm", "--set", "open_set.known_loss=0.05"], "cannot aim at"),
    ],
)
def test_init_names_the_mistake_and_leaves_nothing_behind(tmp_path, files, options, message):
    with pytest.raises(InputError) as refusal:
        init(tmp_path / "work", *files.options(), *options)
    assert message in str(refusal.value)
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["Ant", "fox"], ""),
        (["ant", "b_e_e"], "'b_e_e' is not the source's 'bee'"),
        ([0, 1], "names none of the source's classes"),
    ],
)
def test_a_test_set_whose_classes_are_spelled_otherwise_is_reported(tmp_path, files, capsys, labels, warning):
    np.savez(tmp_path / "test.npz", features=files.features[:2], labels=labels)
    init(tmp_path / "work", *files.options(), "--test", tmp_path / "test.npz")
    said = capsys.readouterr().err
    assert warning in said and ("test.npz" in said) == bool(warning)


def test_init_reads_each_feature_file_once(tmp_path, files, monkeypatch):
    reader = Mock(wraps=reading.read_feature_file)
    monkeypatch.setattr(reading, "read_feature_file", reader)
    init(tmp_path / "work", *files.options())
    assert sorted(call.args[0] for call in reader.call_args_list) == [files.source, files.target]


def test_init_keeps_what_the_folder_holds(tmp_path, files):
    (tmp_path / layout.LABELS).write_text("id,label\nt0,cat\n")
    (tmp_path / ".gitignore").write_text("notes")
    workspace = init(tmp_path, *files.options())
    assert workspace.rows(layout.LABELS) == [{"id": "t0", "label": "cat"}]
    assert (tmp_path / ".gitignore").read_text().startswith("notes\n/artifacts/")
    assert "source: data/source.npz" in (tmp_path / layout.PARAMS).read_text()
    with pytest.raises(InputError, match="already has"):
        init(tmp_path, *files.options())


@pytest.mark.parametrize("preset", sorted(file.name.removesuffix(".yaml") for file in PRESETS.iterdir()))
def test_every_preset_is_valid(tmp_path, preset):
    data = ["--source", "amazon", "--target", "webcam", "--truth", "webcam", "--set", "data.dataset=office31"]
    text = (init(tmp_path / "work", "--preset", preset, *data).root / layout.PARAMS).read_text()
    assert f"name: {preset.rpartition('-')[0]} " in text


def test_named_columns_give_one_model_in_any_order_and_are_kept_in_it(tmp_path):
    source = write(tmp_path / "source.csv", "label,x,y\nant,1,0\nbee,0,1\n")
    tables = {"same": "x,y,id\n1,0.2,a\n0.1,1,b\n", "other": "id,Y,X\na,0.2,1\nb,1,0.1\n"}
    same, other = (
        init(tmp_path / name, "--source", source, "--target", write(tmp_path / f"{name}.csv", text)).build()
        for name, text in tables.items()
    )
    assert same.version == other.version and other.model.metadata.columns == ["x", "y"]
    shared = ["--source-model", same.root / layout.SOURCE_MODEL, "--target", tmp_path / "other.csv"]
    assert init(tmp_path / "shared", *shared).build().model.metadata.columns == ["x", "y"]

"""`Learner` on folders of images, and beside the commands in a workspace."""

import contextlib
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import acclimate
from adapt.active import preparation
from adapt.active.adaptation import Adaptation
from adapt.cli import app
from adapt.workspace import layout
from serve.utils.files import write_whole
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import Project, feature_files, init

pytestmark = pytest.mark.slow

HOSTILE = "key/<img src=x onerror=alert(1)>.png"


def answer(name):
    return "unknown" if name.startswith("key") else name.partition("/")[0]


def version(learner, folder):
    return acclimate.load(learner.export(folder / "model.onnx")).metadata.model_version


def command(workspace, *words):
    with contextlib.chdir(workspace.root):
        app(list(map(str, words)), standalone_mode=False)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    write_pictures(folder / "old", ["cup", "pen", "hat"], 8)
    write_pictures(folder / "new", ["cup", "pen", "hat", "key"], 10, shifted=True)
    (folder / "new/key/9.png").rename(folder / "new" / HOSTILE)
    return folder


@pytest.fixture(scope="module")
def learner(folders):
    with contextlib.chdir(folders):
        made = acclimate.Learner.from_folders(
            "old", "new", backbone="small-cnn", image_size=16, audit=2, budget=20
        )
    for _ in range(3):
        made.teach({name: answer(name) for name in made.query()})
    return made


def test_a_picture_gets_one_answer_in_every_form(learner, folders):
    file = folders / "new/pen/3.png"
    image = Image.open(io.BytesIO(file.read_bytes()))
    first, *others = learner.predict([file, str(file), file.read_bytes(), image, np.asarray(image)])
    assert first.label == "pen" and all(one.known_score == pytest.approx(first.known_score) for one in others)
    assert learner.predict(folders / "new/key/3.png")[0].label is None
    assert learner.evaluate(folders / "new")["examples"] == 40 - 12


def test_a_notebook_shows_thumbnails_with_names_as_text(learner):
    batch = learner.query(100)
    html = batch._repr_html_()
    assert html.count("<img ") == html.count("data:image/jpeg") == len(batch) == 28
    assert HOSTILE in batch or HOSTILE in learner.answers


def test_an_id_whose_file_has_become_another_picture_is_refused(learner, folders, tmp_path):
    file = folders / "new/cup/0.png"
    shutil.copy(file, tmp_path / "kept")
    shutil.copy(folders / "new/hat/0.png", file)
    with pytest.raises(acclimate.LabelError, match="another picture"):
        learner.teach({"cup/0.png": "hat"})
    shutil.copy(tmp_path / "kept", file)


def test_a_loaded_model_imports_no_torch(learner, folders, tmp_path):
    code = (
        "import sys, acclimate; assert 'numpy' not in sys.modules;"
        "print(acclimate.load(sys.argv[1]).predict([sys.argv[2]])[0].label, 'torch' in sys.modules)"
    )
    arguments = [learner.export(tmp_path / "model.onnx"), folders / "new/pen/3.png"]
    assert subprocess.check_output([sys.executable, "-c", code, *arguments], text=True) == "pen False\n"


def test_the_same_answers_give_the_same_model_through_python_and_through_dvc(learner, tmp_path, monkeypatch):
    batch, expected = learner.query(), version(learner, tmp_path)
    workspace = Project(learner.save(tmp_path / "work"))
    workspace.shell("dvc", "repro", "export")
    assert workspace.version == expected
    assert [row["id"] for row in workspace.rows(layout.TO_LABEL)] == batch
    weights = workspace.root / layout.BACKBONE / "backbone.safetensors"
    assert weights.samefile(workspace.root / layout.SOURCE_MODEL / weights.name)

    for name in ("write_graph", "train_source_model"):  # The workspace has both.
        monkeypatch.delattr(preparation, name)
    assert version(acclimate.Learner.open(workspace.root), tmp_path) == expected


def test_an_open_learner_and_the_commands_share_their_answers(tmp_path):
    files = feature_files(tmp_path / "work/data")
    workspace = init(tmp_path / "work", *files.options(truth=False), "--budget", 12, "--set", "query.audit=2")
    learner = acclimate.Learner.open(workspace.root)
    audit, *_, query = batch = learner.query(4)
    learner.teach({query: files.answer(query)})
    (tmp_path / "more.csv").write_text(f"id,label\n{audit},{files.answer(audit)}\n")
    command(workspace, "labels", "import", tmp_path / "more.csv")

    assert learner.answers == {name: files.answer(name) for name in (query, audit)}
    assert [(row["id"], row["kind"]) for row in workspace.rows(layout.LABELS)] == [
        (query, "query"),
        (audit, "audit"),
    ]
    assert not set(learner.query(4)) & set(learner.answers) and batch[1] in learner.query(4)
    assert workspace.build().version == version(learner, tmp_path)


def test_opening_a_workspace_follows_changes_since_its_last_run(tmp_path):
    files = feature_files(tmp_path / "data")
    workspace = init(tmp_path / "work", *files.options(truth=False)).build()
    stale = workspace.version
    workspace.set("source_training.epochs", 7)
    np.savez(files.target, features=files.features[:150])
    fresh = version(acclimate.Learner.open(workspace.root), tmp_path)
    assert workspace.version == stale != fresh == workspace.build().version


def test_save_refuses_a_workspace_that_is_there(arrays, tmp_path):
    first, second = (acclimate.Learner.from_features(*arrays[:3], epochs=1) for _ in range(2))
    first.save(tmp_path / "work")
    first.teach({0: "ant"})
    first.save(tmp_path / "work")
    with pytest.raises(acclimate.InputError, match="already has"):
        second.save(tmp_path / "work")
    assert acclimate.Learner.open(tmp_path / "work").answers == {"0": "ant"}


def test_open_cannot_leave_a_workspace_with_classes_or_a_model_that_it_would_not_build(arrays, tmp_path):
    folder = acclimate.Learner.from_features(*arrays[:3], epochs=1).save(tmp_path / "work")
    with pytest.raises(acclimate.ParameterError, match=r"set data\.new_classes in"):
        acclimate.Learner.open(folder, new_classes=["eel"])
    with pytest.raises(acclimate.ParameterError, match="would build another model"):
        acclimate.Learner.open(folder, seed=4).save(folder)
    assert acclimate.Learner.open(folder).save(folder) == folder


def test_a_learner_whose_workspace_has_moved_does_not_go_on_without_its_answers(arrays, tmp_path):
    learner = acclimate.Learner.from_features(*arrays[:3], epochs=1)
    learner.teach({0: "ant"})
    moved = learner.save(tmp_path / "work").rename(tmp_path / "moved")
    for call in (learner.predict, lambda: learner.teach({1: "bee"})):
        with pytest.raises(acclimate.InputError, match="has been moved"):
            call()
    assert not (tmp_path / "work").exists() and acclimate.Learner.open(moved).answers == {"0": "ant"}


def test_a_backbone_that_a_method_cannot_use_is_refused_not_ignored():
    with pytest.raises(acclimate.ParameterError, match="only `auto`"):
        acclimate.Learner.from_folders(None, "new", source_model="model", backbone="fast", method="lcal")


def test_an_interrupted_baseline_is_made_again(arrays, monkeypatch):
    def interrupted(self, folder):
        write_whole(folder / layout.HEAD_GRAPH, "half of the graphs")
        raise KeyboardInterrupt

    learner = acclimate.Learner.from_features(*arrays[:3], epochs=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Adaptation, "write_source_only", interrupted)
        learner.evaluate(arrays[2:])
    assert learner.evaluate(arrays[2:])["source_only"]["accuracy"] > 50

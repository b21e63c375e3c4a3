"""The answers choose among backbones, and `auto` tunes one. Here one backbone is blind to the classes."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import acclimate
from adapt.active.choosing import is_clearly_better
from adapt.config.params import LAYERS
from adapt.workspace import layout
from adapt.workspace.choice import Choice
from adapt.workspace.root import Workspace
from tests.helpers.backbones import WORDS, transformer_folder, write_tints
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("choice")
    write_tints(folder / "old", 8, seed=0)
    photos = write_tints(folder / "new", 40, seed=1)
    return SimpleNamespace(
        options=["--source", folder / "old", "--target", folder / "new", "--closed-set"],
        simulated=["--truth", folder / "new", "--budget", 64, "--rounds", 4],
        photos=photos,
        answers=[{"id": f"{name}/{number}.png", "label": name} for number in range(40) for name in WORDS],
        blind=str(transformer_folder(folder / "blind", blind=True)),
        sighted=str(transformer_folder(folder / "sighted")),
    )


def accuracy(model, photos):
    said = model.predict(photos)
    return np.mean([one.label == photo.parent.name for one, photo in zip(said, photos, strict=True)])


def backbone_of(workspace):
    return workspace.model.metadata.provenance["backbone"]


def choice_fingerprint(workspace):
    return (workspace.build(stop="fingerprint").root / layout.FINGERPRINTS / "choice.txt").read_text()


def test_a_persons_answers_change_the_backbone_once_and_are_all_kept(tmp_path, data, caplog):
    workspace = init(tmp_path / "work", *data.options).set("backbone.name", [data.blind, data.sighted])
    at_first = choice_fingerprint(workspace)
    assert choice_fingerprint(workspace.answer(data.answers[:31])) == at_first
    assert backbone_of(workspace.build()) == "blind"
    learner = acclimate.Learner.open(workspace.root)
    assert accuracy(learner, data.photos) < 0.7

    assert choice_fingerprint(workspace.answer(data.answers[31:40])) != at_first
    assert backbone_of(workspace.build(stop="report")) == "sighted"
    assert "After 32 answers" in caplog.text and "times as long" in caplog.text
    assert workspace.model.metadata.provenance["labels"] == 40
    assert accuracy(workspace.model, data.photos) > 0.95
    assert "took the place of" in workspace.shell("acclimate", "status")
    assert acclimate.load(learner.export(tmp_path / "m.onnx")).metadata.model_version == workspace.version

    # The choice outlasts the answers that made it.
    (workspace.root / layout.LABELS).write_text("id,label,round,kind,sha256\n")
    assert backbone_of(workspace.answer(data.answers[:4]).build()) == "sighted"
    assert caplog.text.count("Comparing the backbones") == 2  # Once here, and once in the learner.


def test_a_missing_rival_and_deleted_images_do_not_stop_the_run(tmp_path, data, caplog):
    shutil.copytree(data.photos[0].parents[1], tmp_path / "new")
    workspace = init(tmp_path / "work", *data.options).set("data.target", str(tmp_path / "new"))
    workspace.set("backbone.name", [data.blind, str(tmp_path / "missing"), data.sighted]).answer(
        data.answers[:64]
    )
    for answer in data.answers[:32]:
        (tmp_path / "new" / answer["id"]).unlink()
    assert Choice.of(Workspace(workspace.build(stop="backbone").root)).name == data.sighted
    assert "missing is left out of this comparison" in caplog.text


def test_a_worse_backbone_is_never_taken(tmp_path, data):
    workspace = init(tmp_path / "work", *data.options).set("backbone.name", [data.sighted, data.blind])
    workspace.answer(data.answers[:64]).build(stop="backbone")
    assert Choice.of(Workspace(workspace.root)) == Choice(name=data.sighted)


def test_a_simulation_changes_to_earlier_layers_within_its_budget(tmp_path, data):
    workspace = init(tmp_path / "work", *data.options, *data.simulated)
    workspace.set("backbone.name", [data.blind, data.blind + LAYERS]).build()
    assert backbone_of(workspace) == "blind" + LAYERS
    asked = [row["id"] for row in workspace.rows(layout.QUERIES)]
    paid = [label.id for label in Choice.of(Workspace(workspace.root)).simulated]
    assert len(asked) == len(set(asked)) == 64 and len(paid) >= 32 and set(paid) <= set(asked)
    assert workspace.metrics["target"]["adapted"]["accuracy"] > 90
    assert choice_fingerprint(workspace) != choice_fingerprint(workspace.answer(data.answers[:1]))


@pytest.mark.parametrize(("backbone", "is_kept"), [("blind", True), ("sighted", False)])
def test_auto_keeps_its_tuning_only_if_held_back_answers_prefer_it(
    tmp_path, data, monkeypatch, backbone, is_kept
):
    monkeypatch.setattr("adapt.training.light_tuning.STEPS", (150, 150))
    options = ["--backbone", getattr(data, backbone), "--finetune", "--set", "backbone.precision=int8"]
    workspace = init(tmp_path / "work", *data.options, *data.simulated, *options).build()
    provenance = workspace.model.metadata.provenance
    assert (provenance["finetune"], provenance["precision"]) == (is_kept, "int8")
    asked = {row["id"] for row in workspace.rows(layout.QUERIES)}
    rest = [photo for photo in data.photos if f"{photo.parent.name}/{photo.name}" not in asked]
    served = 100 * accuracy(workspace.model, rest)
    assert served > 90 and workspace.metrics["target"]["adapted"]["accuracy"] == pytest.approx(
        served, abs=0.01
    )


def test_tuning_waits_for_the_last_answer(tmp_path, data, caplog):
    workspace = init(tmp_path / "work", *data.options, "--backbone", data.blind, "--finetune", "--budget", 64)
    assert not workspace.answer(data.answers[:40]).build().model.metadata.provenance["finetune"]
    assert "tuned once the 64 labels" in caplog.text


@pytest.mark.parametrize(("gained", "lost", "is_better"), [(9, 0, False), (10, 0, True), (30, 14, False)])
def test_mcnemars_test_counts_only_where_the_two_differ(gained, lost, is_better):
    new = torch.tensor([True] * gained + [False] * lost + [True, False] * 50)
    old = torch.tensor([False] * gained + [True] * lost + [True, False] * 50)
    assert is_clearly_better(new, old) == is_better

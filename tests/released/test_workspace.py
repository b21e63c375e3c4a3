"""A person's workspace that commit 7d0d6ad left in mid-round, with 20 answers and one release."""

import base64
import csv
import json
import shutil

import pytest

from adapt.workspace import layout
from tests.helpers.servers import acclimate, serving
from tests.helpers.workspaces import Project

pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(released, tmp_path, monkeypatch):
    copy = Project(shutil.copytree(released / "work", tmp_path / "work"))
    copy.shell("git", "init")
    monkeypatch.chdir(copy.root)
    return copy


@pytest.fixture
def predicted(released):
    with (released / "predictions.csv").open() as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def answers(workspace):
    columns = ("id", "label", "round", "kind", "sha256")
    return {tuple(row[column] for column in columns) for row in workspace.rows(layout.LABELS)}


def answer_the_rest(workspace, released):
    truth = json.loads((released / "truth.json").read_text())
    names = {row["id"] for row in workspace.rows(layout.TO_LABEL)} - {row[0] for row in answers(workspace)}
    rows = [f"{name},{truth[name].replace('key', 'unknown')}\n" for name in names]
    (workspace.root / "rest.csv").write_text("id,label\n" + "".join(rows))
    acclimate("labels", "import", "rest.csv")


def test_status_and_releases_read_it(workspace, capsys):
    version = workspace.metrics["model_version"]
    acclimate("status")
    status = capsys.readouterr().out
    assert "20 of 32 labels" in status and version in status
    acclimate("releases")
    assert version in capsys.readouterr().out


def test_its_open_batch_can_be_finished(workspace, released):
    before = answers(workspace)
    assert len(before) == 20 and {"audit", "unknown"} <= {value for row in before for value in row}
    answer_the_rest(workspace, released)
    added = answers(workspace) - before
    assert before < answers(workspace) and len(added) == 4
    assert {row[2:4] for row in added} == {("3", "query")}


def test_its_model_gives_the_same_scores(workspace, predicted):
    acclimate("predict", layout.MODEL, "new", "--output", "now.csv")
    rows = workspace.rows("now.csv")
    assert {row["id"]: row["label"] for row in rows} == {
        name: row["label"] for name, row in predicted.items()
    }
    for row in rows:
        for score in ("known_score", "query_score"):
            assert float(row[score]) == pytest.approx(float(predicted[row["id"]][score]), abs=1e-4)


def test_its_archives_are_served_and_the_next_round_replaces_them(workspace, released, predicted):
    def assert_serves_the_old_model(server):
        for name in ("IMG_00.png", "IMG_03.png"):
            answer = classify(server, name)
            assert (answer["label"] or "", answer["model_version"]) == (predicted[name]["label"], old)
            assert answer["known_score"] == pytest.approx(float(predicted[name]["known_score"]), abs=1e-4)

    def classify(server, name):
        return server.post("classify", content=(workspace.root / "new" / name).read_bytes()).json()

    old = workspace.metrics["model_version"]
    answer_the_rest(workspace, released)
    given = answers(workspace)
    workspace.repro()  # This one brings dvc.yaml up to date.
    workspace.repro()
    assert workspace.repro() == ["fingerprint"]
    assert answers(workspace) == given and workspace.metrics["labels"] == 24
    assert not {row["id"] for row in workspace.rows(layout.TO_LABEL)} & {row[0] for row in given}
    with serving(workspace.root) as server:
        assert_serves_the_old_model(server)
        image = base64.b64encode((workspace.root / "new/IMG_00.png").read_bytes()).decode()
        reply = server.post("query", json={"items": [{"id": "a", "image": image}]}).json()
        assert (reply["selected"], reply["model_version"]) == (["a"], old)
        acclimate("deploy")
        assert classify(server, "IMG_00.png")["model_version"] == workspace.version != old
        acclimate("rollback")
        assert_serves_the_old_model(server)

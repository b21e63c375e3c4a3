"""The pipeline under real DVC, from two image folders to a real TorchServe."""

import json
from pathlib import Path

import pytest

from adapt.config.params import load_params
from adapt.stages import STAGES
from adapt.workspace import layout
from adapt.workspace.pipeline import TEMPLATE
from tests.helpers.servers import serving
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

REPOSITORY = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    write_pictures(folder / "old", ["cup", "pen", "hat"], 12)
    write_pictures(folder / "new", ["cup", "pen", "hat", "key"], 15, shifted=True)
    (folder / "new/cup/cut short.png").write_bytes((folder / "new/cup/0.png").read_bytes()[:80])
    (folder / "old/cup/empty.png").touch()
    made = init(
        folder / "work",
        *("--source", folder / "old", "--target", folder / "new", "--truth", folder / "new"),
        *("--backbone", "small-cnn", "--budget", 12, "--rounds", 2, "--set", "backbone.image_size=16"),
    )
    made.output = made.shell("dvc", "repro")
    return made


def test_the_repository_is_a_workspace_made_from_the_template():
    assert (REPOSITORY / "dvc.yaml").read_bytes() == TEMPLATE.read_bytes()
    assert load_params(REPOSITORY / layout.PARAMS).data.dataset == "digits"


def test_every_stage_runs_and_unreadable_images_are_reported(workspace):
    assert all(f"Running stage '{name}'" in workspace.output for name in STAGES)
    assert "cut short.png" in workspace.output and "empty.png" in workspace.output
    assert "Traceback" not in workspace.output


def test_the_model_is_scored_on_what_was_not_asked(workspace):
    target = workspace.metrics["target"]
    assert len(workspace.rows(layout.QUERIES)) == 12 and target["examples"] == 60 - 12
    assert target["adapted"]["hos"] >= max(90, target["source_only"]["hos"])
    assert workspace.rows(layout.LABELS) == []


def test_dvc_shows_metrics_and_plots(workspace):
    shown = json.loads(workspace.shell("dvc", "metrics", "show", "--json"))
    filled = {key: value for key, value in workspace.metrics.items() if value != {}}  # As DVC shows them.
    assert shown[""]["data"][str(layout.METRICS)]["data"] == filled
    workspace.shell("dvc", "plots", "show")
    assert "Percent against labels spent" in (workspace.root / "dvc_plots/index.html").read_text()


def test_the_server_and_predict_give_the_same_answers(workspace):
    new = workspace.root.parent / "new"
    workspace.shell("acclimate", "predict", layout.MODEL, new, "--output", "predictions.csv")
    predicted = {row["id"]: row for row in workspace.rows("predictions.csv")}
    with serving(workspace.root) as server:
        for name, label in (("pen/3.png", "pen"), ("key/3.png", None)):
            answer = server.post("classify", content=(new / name).read_bytes()).json()
            assert answer["label"] == label == (predicted[name]["label"] or None)
            assert answer["known_score"] == pytest.approx(float(predicted[name]["known_score"]), abs=1e-4)
            assert answer["model_version"] == workspace.metrics["model_version"]


def test_a_changed_parameter_reruns_only_what_depends_on_it(workspace):
    assert workspace.repro() == ["fingerprint"]
    output = workspace.shell("dvc", "exp", "run", "-S", "query.strategy=random")
    ran = [name for name in STAGES if f"Running stage '{name}'" in output]
    assert ran == ["fingerprint", *list(STAGES)[list(STAGES).index("adapt") :]]


def test_status_notices_a_run_that_stopped_between_two_stages(workspace):
    unfinished = "The last run has not finished."
    assert unfinished not in workspace.shell("acclimate", "status")
    workspace.set("query.budget", 10).shell("dvc", "repro", "report")
    assert unfinished in workspace.shell("acclimate", "status")
    assert workspace.repro() == ["fingerprint", "package"]
    assert unfinished not in workspace.shell("acclimate", "status")


def test_a_mistyped_parameter_stops_the_run_before_anything_is_deleted(workspace):
    before = (workspace.root / layout.PARAMS).read_text()
    output = workspace.set("query.budgt", 3).shell("dvc", "repro", check=False)
    (workspace.root / layout.PARAMS).write_text(before)
    assert "Did you mean 'budget'?" in output and "Traceback" not in output
    assert (workspace.root / layout.MODEL).exists()

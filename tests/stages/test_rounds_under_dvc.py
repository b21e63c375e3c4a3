"""A person's rounds under real DVC, with the data inside the workspace."""

import shlex

import pytest
from ruamel.yaml import YAML

from adapt.workspace import layout
from tests.helpers.workspaces import feature_files, init

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Its `adapt` stage ends by importing late.csv, if there is one."""
    root = tmp_path_factory.mktemp("work")
    made = init(root, *feature_files(root / "data").options(truth=False))
    pipeline = YAML().load(root / "dvc.yaml")
    late = "if test -e late.csv; then acclimate labels import late.csv && rm late.csv; fi"
    pipeline["stages"]["adapt"]["cmd"] = ["acclimate stage adapt", f"sh -c {shlex.quote(late)}"]
    YAML().dump(pipeline, root / "dvc.yaml")
    (root / "late.csv").write_text("id,label\nt0,unknown\n")
    made.shell("dvc", "repro", "export")
    return made


def cached_models(workspace):
    cached = (workspace.root / ".dvc/cache/files").rglob("*")
    return [file for file in cached if file.is_file() and b"model_version" in file.read_bytes()]


def test_an_answer_that_arrives_during_the_fit_is_fitted_by_the_next_run(workspace):
    assert len(workspace.rows(layout.LABELS)) == 1 and workspace.rows(layout.QUERIES) == []
    [first] = cached_models(workspace)
    workspace.shell("dvc", "repro", "export")
    assert [row["id"] for row in workspace.rows(layout.QUERIES)] == ["t0"]

    [second] = cached_models(workspace)
    assert second != first and second.read_bytes() == (workspace.root / layout.MODEL).read_bytes()


def test_a_model_that_a_commit_names_stays_in_dvcs_cache(workspace):
    workspace.shell("git", "add", "dvc.yaml", "dvc.lock", "labels.csv")
    workspace.shell("git", "commit", "-m", "A round")
    workspace.answer([{"id": "t1", "label": "unknown"}]).build(start="adapt", stop="export")
    assert len(cached_models(workspace)) == 1


def test_an_experiment_in_a_temporary_copy_finds_the_workspaces_data(workspace):
    output = workspace.shell("dvc", "exp", "run", "--temp", "-S", "data.known=3", "pull")
    assert "3 classes" in output

"""The workbench's parts, without a server."""

import pytest

from adapt.query.budget import Budget
from adapt.workbench.build import Build
from adapt.workbench.desk import Desk
from adapt.workspace import layout
from adapt.workspace.classes import add_class
from adapt.workspace.root import Workspace
from tests.helpers.synthetic import write_pictures
from tests.helpers.workbench import eventually
from tests.helpers.workspaces import init


@pytest.fixture
def workspace(tmp_path):
    write_pictures(tmp_path / "source", ["cup", "pen"], 2)
    write_pictures(tmp_path / "new", ["cup", "pen"], 2, shifted=True)
    return Workspace(
        init(tmp_path / "work", "--source", tmp_path / "source", "--target", tmp_path / "new").root
    )


def test_the_classes_are_those_on_disk_whenever_they_changed(workspace, tmp_path):
    target = workspace.read_inputs().target
    add_class(workspace, "key")
    desk = Desk(workspace, target, Budget(4, 1))
    assert desk.classes == ["cup", "key", "pen"]
    write_pictures(tmp_path / "source", ["hat"], 1)
    desk.use(target, Budget(4, 1))
    assert "hat" in desk.classes


@pytest.mark.slow
def test_a_failed_build_is_forgotten_once_another_has_run(workspace):
    (workspace / layout.PIPELINE).write_text("stages: [")
    (build := Build(workspace)).start()
    eventually(lambda: build.describe()["state"] == "failed")
    (workspace / layout.DVC_LOCK).write_text("schema: '2.0'\n")
    assert build.describe() == {"state": "none"}

"""What a person's workspace says of its model without a truth."""

import contextlib

import numpy as np
import pytest

from adapt.active.adaptation import Adaptation
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from tests.helpers.servers import acclimate
from tests.helpers.workspaces import Project, feature_files, init

pytestmark = pytest.mark.slow


def answer_batch(project, files):
    rows = [row | {"label": files.answer(row["id"])} for row in project.rows(layout.TO_LABEL)]
    return project.answer(rows).build("adapt")


def test_a_new_workspace_audits_keeps_every_rounds_estimate_and_advises(tmp_path, capsys, monkeypatch):
    files = feature_files(tmp_path, per_class=60)
    acclimate("init", tmp_path / "work", *files.options(truth=False), "--budget=80", "--rounds=4")
    project = Project(tmp_path / "work").build()
    assert [row["kind"] for row in project.rows(layout.TO_LABEL)] == ["audit"] * 20
    answer_batch(answer_batch(project, files), files)
    assert Workspace(project.root).run_record().advice.go_on
    fits, fitted = [], Adaptation.fitted
    monkeypatch.setattr(Adaptation, "fitted", lambda *given: fits.append(given) or fitted(*given))
    answer_batch(answer_batch(project, files), files).build("report", "report")
    assert len(fits) == 2  # The earlier rounds come from the memo.
    curve, estimate = project.rows(layout.CURVE), project.metrics["estimate"]
    assert [row["labels"] for row in curve] == ["0", "20", "40", "60", "80"]
    assert float(curve[-1]["estimate"]) == estimate["accuracy"] > 90
    assert all(float(row["low"]) < float(row["estimate"]) <= float(row["high"]) for row in curve)
    report = (project.root / layout.REPORT).read_text()
    assert "Estimated accuracy against labels" in report and "Precision against coverage" in report
    with contextlib.chdir(project.root):
        capsys.readouterr()
        acclimate("status")
    assert "You can stop: another 60 labels" in "".join(capsys.readouterr())


def test_no_audit_is_asked_for_that_the_pool_cannot_give(tmp_path):
    files = feature_files(tmp_path, per_class=10)
    project = init(tmp_path / "work", *files.options(), "--budget=20", "--set=open_set.precision=0.99")
    point = Workspace(project.build(stop="adapt").root).run_record().assessment.operating_point
    assert point.more_audit is None and "Too few examples are left" in str(point)
    project.set("open_set.precision", 0.9).build("adapt", "adapt")
    point = Workspace(project.root).run_record().assessment.operating_point
    assert point.more_audit == len(files.features) - 20  # The others have an answer.


def test_a_precision_marks_everything_until_the_audit_certifies_it(tmp_path, capsys):
    files = feature_files(tmp_path, per_class=60)
    project = init(tmp_path / "work", *files.options(), "--budget=40", "--set=open_set.precision=0.9")
    assert all(one.review for one in project.build().model.predict(files.features))
    more = project.metrics["operating_point"]["more_audit"]
    assert f"about {more} more audit answers" in capsys.readouterr().err

    project.set("query.audit", more + 20).set("query.budget", more + 60).build("adapt")
    point, predictions = project.metrics["operating_point"], project.model.predict(files.features)
    assert [one.review for one in predictions] == [
        one.certainty < np.float32(point["cut"]) for one in predictions
    ]
    pairs = zip(files.labels, predictions, strict=True)
    right = [(one.label or "unknown") == files.answer(name) for name, one in pairs if not one.review]
    assert np.mean(right) >= 0.9 and 0.5 < len(right) / len(predictions) < 1

    with contextlib.chdir(project.build("package", "package").root):
        acclimate("deploy")
        project.set("open_set.precision", 0.99).build("adapt", "package")
        with pytest.raises(InputError, match="would send every answer to review"):
            acclimate("deploy")

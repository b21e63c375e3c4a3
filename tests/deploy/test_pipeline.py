"""A person's rounds with the real method, and what the audit and the deploy check make of them."""

import contextlib
import re
import shutil

import numpy as np
import pytest

from adapt.deploy import releasing
from adapt.evaluation.scores import Scores
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from tests.helpers.candidates import pack
from tests.helpers.servers import acclimate
from tests.helpers.workspaces import feature_files, init

pytestmark = pytest.mark.slow


def answer_batch(project, label_of):
    batch = project.rows(layout.TO_LABEL)
    project.answer([row | {"label": label_of(row["id"])} for row in batch])
    return batch


def deploy(project):
    pack(project.root)
    releasing.deploy(Workspace(project.root), None, force=False)


def test_ordinary_rounds_are_released_and_ruined_models_are_not(tmp_path, caplog):
    files = feature_files(tmp_path / "data")
    project = init(tmp_path / "work", *files.options(truth=False), "--budget", 24, "--rounds", 2)

    deploy(project.build())
    for _ in range(2):
        answer_batch(project, files.answer)
        deploy(project)
        assert "latest answers are not in the candidate" in caplog.text
        caplog.clear()
        deploy(project.build())
        assert "latest answers" not in caplog.text
    params = (project.root / layout.PARAMS).read_text()
    for key, value in (("open_set.threshold", 1.0), ("open_set.enabled", False)):
        project.set(key, value)
        with pytest.raises(InputError, match="unknown"):
            deploy(project.build("adapt"))
        (project.root / layout.PARAMS).write_text(params)
    np.savez(files.target, features=files.features + np.float32(1e-3), ids=list(files.labels))
    with pytest.raises(InputError, match="uses 0 answers, and ignores 24"):
        deploy(project.build())


def test_the_audit_follows_the_pool_past_the_budget_and_leaked_copies_are_not_scored(tmp_path, capsys):
    files = feature_files(tmp_path / "data")
    ids, whole = list(files.labels), files.target.with_name("whole.npz")
    shutil.copy(files.target, whole)
    np.savez(files.target, features=files.features[:45], ids=ids[:45])
    options = ["--test", files.source, "--budget", 24, "--rounds", 1, "--set", "query.audit=20"]
    project = init(tmp_path / "work", *files.options(truth=False), *options).build()
    deploy(project)
    answer_batch(project, files.answer)
    metrics = project.build("adapt").metrics
    assert metrics["estimate"]["audited"] == 20 and not project.rows(layout.TO_LABEL)
    assert metrics["leaked"] == {"test": 120} and "test" not in metrics

    def said(*command):
        capsys.readouterr()
        with contextlib.chdir(project.root):
            acclimate(*command)
        return "".join(capsys.readouterr())

    assert "Accuracy on an audit of 20" in said("status")
    shutil.copy(whole, files.target)
    assert "Accuracy on an audit" not in said("status")
    pack(project.root)
    assert "the audit does not cover today's pool" in said("deploy")
    assert re.search(r"audit of \d+ at that time", said("releases"))

    metrics = project.build().metrics
    exported = project.model.run(files.features)["label"]
    assert metrics["model_version"] == project.version
    assert (Scores.load(project.root / layout.SCORES / "target.npz").label == exported).all()
    batch = answer_batch(project, files.answer)
    assert "estimate" not in metrics
    assert metrics["audit"] == {"answered": 20, "owed": len(batch), "covers_pool": False}
    assert all((row["kind"], row["round"]) == ("audit", "2") and row["id"] in ids[45:] for row in batch)
    metrics = project.build("adapt").metrics
    assert metrics["estimate"]["audited"] == 20 and not project.rows(layout.TO_LABEL)
    pack(project.root)
    # The first audit's answers that have left the sample would flatter both models.
    assert re.search(rf"of 20 audit answers +[\d.]+ +{metrics['estimate']['accuracy']:.1f}", said("deploy"))

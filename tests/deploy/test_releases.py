"""Deploys, rollbacks and their record, in a workspace where no server runs."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from adapt.deploy import releasing
from adapt.workspace import layout
from adapt.workspace.layout import RELEASE_RECORD
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.releases.record import Record, locked
from tests.helpers.servers import acclimate, rebuild
from tests.helpers.tiny_model import write_tiny_model


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def deploy(workspace):
    def deploy(version, *options, **model):
        rebuild(workspace, version=version, **model)
        acclimate("deploy", *options)

    return deploy


def live():
    return Record.load(RELEASE_RECORD).live


def kept():
    return {
        path: path.read_bytes() for path in (RELEASE_RECORD, *layout.RELEASES.rglob("*")) if path.is_file()
    }


def test_rollbacks_step_back_through_the_deploys_or_go_to_a_named_release(deploy, capsys):
    for version in "cab":
        deploy(version)
    assert "was not compared" in capsys.readouterr().err
    shutil.rmtree(layout.CANDIDATE)
    for words, expected in (([], "a"), ([], "c"), (["b"], "b"), (["b"], "b"), ([], "c")):
        acclimate("rollback", *words)
        assert live() == expected
    with pytest.raises(InputError, match="no release came before c"):
        acclimate("rollback")
    with pytest.raises(InputError, match=r"no release '../candidate'. Choose from 'c', 'a', 'b'"):
        acclimate("rollback", "../candidate")


def test_deploying_the_live_release_again_changes_nothing(deploy, capsys):
    deploy("a")
    before = kept()
    acclimate("deploy")
    assert kept() == before and "live already" in capsys.readouterr().err


def test_the_list_gives_the_figures_and_marks_the_live_release(workspace, deploy, capsys):
    with pytest.raises(InputError, match="in a workspace"):
        acclimate("releases")
    rebuild(workspace, version="scored")
    acclimate("releases")
    assert "Nothing is released" in capsys.readouterr().err
    scores = {"test": {"examples": 9, "adapted": {"accuracy": 91.26, "hos": 88}}}
    layout.METRICS.write_text(json.dumps(json.loads(layout.METRICS.read_text()) | scores))
    acclimate("deploy")
    deploy("unscored")
    acclimate("rollback")
    capsys.readouterr()
    acclimate("releases")
    newer, older = (line.split() for line in capsys.readouterr().out.splitlines()[2:])
    dates = {
        name: f"{one.released:%F %R}".split() for name, one in Record.load(RELEASE_RECORD).releases.items()
    }
    assert newer == ["unscored", *dates["unscored"], "7", "12.5"]
    assert older == ["scored", "live", *dates["scored"], "7", "12.5", "91.3", "88.0", "test"]


def test_other_weights_under_a_used_version_overwrite_nothing(deploy):
    deploy("a")
    before = (layout.RELEASES / "a/model.onnx").read_bytes()
    deploy("a", classes=["red", "green", "blue"])
    assert live().startswith("a-") and (layout.RELEASES / "a/model.onnx").read_bytes() == before


def test_a_version_cannot_name_a_folder_elsewhere(deploy):
    deploy("../up")
    assert [folder.name for folder in layout.RELEASES.iterdir()] == [live()]


def flip_a_byte_of_the_weights(archive):
    data = bytearray(archive.read_bytes())
    data[data.index(b"ReduceMax")] ^= 1
    archive.write_bytes(data)


def drop_the_handler(archive):
    with zipfile.ZipFile(archive, "w") as contents:
        contents.write(layout.MODEL, "model.onnx")


def lose_the_metrics_of_a_run(_):
    layout.PARAMS.touch()
    layout.METRICS.unlink()


@pytest.mark.parametrize(
    ("damage", "blamed"),
    [
        (lambda archive: archive.unlink(), "candidate/query.mar"),
        (lambda archive: archive.write_bytes(b"PK half"), "candidate/query.mar"),
        (flip_a_byte_of_the_weights, "candidate/query.mar"),
        (drop_the_handler, "candidate/query.mar"),
        (lambda _: write_tiny_model(layout.MODEL, version="not packaged yet"), "candidate/classify.mar"),
        (lambda _: layout.MODEL.write_bytes(b"half"), "candidate/model.onnx"),
        (lambda _: layout.MODEL.unlink(), "candidate/model.onnx"),
        (lambda _: layout.METRICS.write_text(layout.METRICS.read_text().replace("new", "old")), "metrics"),
        (lose_the_metrics_of_a_run, "metrics"),
    ],
)
def test_an_unfinished_candidate_is_not_released_even_by_force(workspace, deploy, damage, blamed):
    deploy("old")
    before = kept()
    rebuild(workspace, version="new")
    damage(layout.CANDIDATE / "query.mar")
    with pytest.raises(InputError, match=f"{blamed}.*dvc repro"):
        acclimate("deploy", "--force")
    assert kept() == before


def test_a_damaged_release_is_not_rolled_back_to_and_its_candidate_mends_it(deploy):
    deploy("a")
    deploy("b")
    flip_a_byte_of_the_weights(layout.RELEASES / "a/classify.mar")
    with pytest.raises(InputError, match=r"releases/a/classify\.mar is missing, damaged"):
        acclimate("rollback")
    assert live() == "b"
    deploy("a")
    acclimate("rollback", "a")
    assert live() == "a"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2, "trail": 1}', "format version 2; upgrade"),
        ('{"format_version": 1, "trail": ["never released"]}', "damaged"),
        ("[]", "damaged"),
        ("{", "damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_left_alone(workspace, text, message):
    rebuild(workspace)
    RELEASE_RECORD.write_text(text)
    for command in ("deploy", "rollback", "releases"):
        with pytest.raises(InputError, match=message):
            acclimate(command)
    assert RELEASE_RECORD.read_text() == text


def test_a_deploy_waits_its_turn(workspace, monkeypatch):
    rebuild(workspace, version="a")
    waiting = Event()
    monkeypatch.setattr(releasing, "say", lambda message: "Waiting" in message and waiting.set())
    with ThreadPoolExecutor() as pool:
        with locked(layout.STATE, pytest.fail):
            deploy = pool.submit(acclimate, "deploy")
            assert waiting.wait(120) and not layout.RELEASES.exists()
        deploy.result()
    assert live() == "a"


def test_a_start_releases_the_candidate_only_if_none_is_live_and_it_succeeds(workspace, capsys):
    rebuild(workspace, version="a")
    with pytest.raises(KeyboardInterrupt), releasing.starting(Workspace()):
        raise KeyboardInterrupt
    assert live() is None
    for version in "ab":
        rebuild(workspace, version=version)
        with releasing.starting(Workspace()) as release:
            assert release.name == "a"
        assert live() == "a"
        assert ("`acclimate deploy` releases it" in capsys.readouterr().err) == (version == "b")

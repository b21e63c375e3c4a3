"""Every stage is killed, and meets a full disk, in a process of its own. The next run makes up for it."""

import os
import shutil
import signal
import subprocess
import time
from functools import partial

import pytest
from filelock import FileLock

from adapt.labeling.status import describe
from adapt.stages import STAGES
from adapt.workspace import layout
from adapt.workspace.layout import CHECKPOINTS
from adapt.workspace.root import Workspace
from serve.utils.files import SCRATCH_PREFIX, file_digest
from tests.helpers.stage_processes import full_disk, kill_while_saving, kill_while_writing, outputs, run
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import BIN, feature_files, init

DEADLINE = 900
RESTORED = "restored from a checkpoint"

pytestmark = pytest.mark.slow


def tiny_workspace(folder, *options):
    write_pictures(folder / "old", ["cup", "pen"], 4)
    write_pictures(folder / "new", ["cup", "pen", "key"], 6, shifted=True)
    return init(
        folder / "work",
        *("--source", folder / "old", "--target", folder / "new", "--budget", 4, "--rounds", 2),
        *("--backbone", "small-cnn", "--set", "backbone.image_size=16", "--set", "source_training.epochs=1"),
        *options,
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A person's, with a batch to label."""
    return tiny_workspace(tmp_path_factory.mktemp("frozen")).build(stop="package")


@pytest.fixture
def frozen(built, tmp_path):
    """It is put back afterwards, so that one stage's failure does not fail the next. Pages hold its path."""
    shutil.copytree(built.root, tmp_path / "whole")
    yield built
    shutil.rmtree(built.root)
    shutil.move(tmp_path / "whole", built.root)


@pytest.fixture(scope="module")
def fine_tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine-tuned")
    method = ("--method", "apca", "--set", "method.options={steps: 20, batch_size: 4, width: 16}")
    return tiny_workspace(folder, "--truth", folder / "new", "--finetune", *method).build(stop="export")


def files(workspace, name):
    return [file for path in outputs(workspace, name) for file in (path, *path.rglob("*")) if file.is_file()]


def contents(workspace, name):
    """An archive holds the time at which it was packed, so only its name counts."""
    written = [*files(workspace, name), workspace.root / layout.TO_LABEL, workspace.root / layout.LABELS]
    return {file: file.suffix == ".mar" or file_digest(file) for file in written}


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_writes_the_same_files_after_a_kill_and_a_full_disk(frozen, name):
    before, largest = contents(frozen, name), max(file.stat().st_size for file in files(frozen, name))
    assert run(frozen, name, partial(kill_while_writing, largest // 2)).code == -signal.SIGKILL
    assert contents(frozen, name) != before
    assert any(str(line).startswith("Next: ") for line in describe(Workspace(frozen.root)))

    # A buffered writer may lose the last bytes without a word.
    full = run(frozen, name, partial(full_disk, largest - 20))
    assert full.code == 1 and "File too large" in full.output and "Traceback" not in full.output
    assert name == "package" or "run `dvc repro`" in full.output  # The archiver speaks for itself.

    assert run(frozen, name).code == 0
    assert contents(frozen, name) == before
    assert not list(frozen.root.rglob(f"{SCRATCH_PREFIX}*"))


def test_feature_files_that_a_full_disk_cuts_short_are_not_taken_as_whole(tmp_path):
    workspace = init(tmp_path / "work", *feature_files(tmp_path / "data").options()).build(stop="embed")
    size = (workspace.root / layout.FEATURES / "target/features.npy").stat().st_size
    assert "Make room" in run(workspace, "embed", partial(full_disk, size - 20)).output


def test_a_stage_that_outlived_its_dvc_is_not_run_a_second_time(frozen):
    with FileLock(frozen.root / CHECKPOINTS / "export.lock"):
        second = run(frozen, "export")
    assert second.code == 1 and "is still running here" in second.output
    assert run(frozen, "export").code == 0


def test_the_source_model_goes_on_from_the_last_whole_checkpoint(fine_tuned):
    before, kill = contents(fine_tuned, "train_source"), partial(kill_while_saving, "0.safetensors", 3)
    assert run(fine_tuned, "train_source", kill).code == -signal.SIGKILL

    # Another rate is another model.
    fine_tuned.set("source_training.learning_rate", 0.02)
    assert RESTORED not in run(fine_tuned, "train_source", partial(full_disk, 1000)).output

    fine_tuned.set("source_training.learning_rate", 0.01)
    assert f"3 of 15 steps are {RESTORED}" in run(fine_tuned, "train_source").output
    assert contents(fine_tuned, "train_source") == before
    assert not (fine_tuned.root / CHECKPOINTS / "train_source").exists()


def test_dvc_repro_after_a_kill_keeps_the_finished_rounds_and_gives_the_same_model(fine_tuned):
    version, kept = fine_tuned.version, fine_tuned.root / CHECKPOINTS / "adapt"
    fine_tuned.shell("dvc", "commit", "--force", *list(STAGES)[: list(STAGES).index("adapt")])
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    command, deadline = ["dvc", "repro", "export"], time.monotonic() + DEADLINE
    with subprocess.Popen(command, cwd=fine_tuned.root, env=environment, start_new_session=True) as dvc:
        while not (kept / "0.safetensors").exists() and dvc.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        os.killpg(dvc.pid, signal.SIGKILL)
    assert not (fine_tuned.root / layout.RUN).exists()
    assert "Next: run `dvc repro`" in fine_tuned.shell("acclimate", "status")

    output = fine_tuned.shell(*command)
    assert f"20 of 20 steps are {RESTORED}" in output and "Running stage 'export'" in output
    assert fine_tuned.version == version and not kept.exists()

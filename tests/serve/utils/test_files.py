import signal
import subprocess
import sys

import pytest

from serve.utils.files import atomic, atomic_folder, write_whole

KILLED_WRITER = """
import pathlib, signal, sys
from serve.utils.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as temporary:
    temporary.write_text("ha")
    signal.raise_signal(signal.SIGKILL)
"""


def test_a_killed_writer_leaves_the_old_file_and_the_next_one_clears_up(tmp_path):
    write_whole(file := tmp_path / "labels.csv", "old")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, file]).returncode == -signal.SIGKILL
    assert file.read_text() == "old" and len(list(tmp_path.iterdir())) == 2
    write_whole(file, "new")
    assert file.read_text() == "new" and list(tmp_path.iterdir()) == [file]


def test_a_writer_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "model.onnx") as temporary:
        temporary.write_text("ha")
        raise OSError("full")
    assert list(tmp_path.iterdir()) == []


def test_two_runs_that_unpack_at_once_leave_one_whole_folder(tmp_path):
    with atomic_folder(tmp_path / "data") as slower:
        (slower / "a").touch()
        with atomic_folder(tmp_path / "data") as faster:
            (faster / "a").touch()
            (faster / "b").touch()
        assert (slower / "a").exists()
        (slower / "b").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "b", "data"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_rewritten_file_keeps_its_permissions(tmp_path, mode):
    write_whole(file := tmp_path / "labels.csv", "old")
    file.chmod(mode)
    write_whole(file, "new")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", mode)

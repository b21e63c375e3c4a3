"""The memo computes once, and never changes a result."""

import pytest
import torch

from adapt.training import memo
from adapt.training.memo import Memo


@pytest.fixture
def scaled():
    def scaled(values, factor):
        scaled.calls += 1
        return {"values": (values * factor).T}

    scaled.calls = 0
    return scaled


def test_equal_content_is_computed_once_and_other_content_anew(scaled):
    remember, values = Memo(), torch.arange(6.0).view(2, 3)
    for arguments in [(values, 2), (values.clone(), 2), (values, 3), (values + 1, 2), (values.view(3, 2), 2)]:
        assert torch.equal(remember(scaled, *arguments)["values"], (arguments[0] * arguments[1]).T)
    assert scaled.calls == 4


def test_a_folder_serves_the_next_process_and_a_damaged_file_is_replaced(scaled, tmp_path):
    folder, values = tmp_path / "memo", torch.rand(2, 3)
    first = Memo(folder)(scaled, values, 2)
    torch.testing.assert_close(Memo(folder)(scaled, values, 2), first, rtol=0, atol=0, check_stride=True)
    assert scaled.calls == 1
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:-4])
    for _ in range(2):
        assert torch.equal(Memo(folder)(scaled, values, 2)["values"], first["values"])
    assert scaled.calls == 2


def test_memory_and_disk_are_bounded(scaled, tmp_path, monkeypatch):
    monkeypatch.setattr(memo, "MAX_BYTES", 50)
    in_memory, on_disk = Memo(), Memo(tmp_path)
    for factor in [0, 1, 0, 2, 0, 1]:
        in_memory(scaled, torch.ones(2, 3), factor)
    assert scaled.calls == 4
    for factor in range(5):
        on_disk(scaled, torch.ones(2, 3), factor)
    assert len(list(tmp_path.iterdir())) == memo.MAX_FILES


def test_a_folder_that_cannot_be_written_only_costs_time(scaled, tmp_path):
    (tmp_path / "file").touch()
    assert Memo(tmp_path / "file/memo")(scaled, torch.ones(1, 1), 2)["values"] == 2

import pytest

from tests.helpers.labeling import IDS, make_workspace, repro


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """The current folder is a workspace in which nothing has run."""
    monkeypatch.chdir(tmp_path)
    make_workspace()


@pytest.fixture
def waiting(fresh):
    """Round 1 asks about the first four images, of which the first is an audit."""
    repro(IDS[:4], audit=IDS[:1])

import pytest

from tests.helpers.workspaces import feature_files


@pytest.fixture
def files(tmp_path):
    return feature_files(tmp_path / "data")

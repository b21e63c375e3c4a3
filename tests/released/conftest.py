import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """All that record.py stored. A test copies what it will change."""
    folder = tmp_path_factory.mktemp("released")
    for archive in Path(__file__).parent.glob("*.tar.xz"):
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
    return folder

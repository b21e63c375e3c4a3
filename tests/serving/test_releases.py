import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from adapt import layout
from serve.errors import InputError
from serve.releases import newest, promote
from tests.serving.running import write_candidate
from tests.tiny_model import write_tiny_model


def candidate(workspace, **options):
    return write_candidate(workspace, **options) / layout.CANDIDATE


@pytest.fixture
def releases(tmp_path):
    return tmp_path / "releases"


def test_the_newest_release_is_the_one_promoted_last_and_outlives_its_candidate(tmp_path, releases):
    assert newest(releases) is None
    first, second = candidate(tmp_path / "1", version="b"), candidate(tmp_path / "2", version="a")
    promote(first, releases)
    promote(second, releases)
    assert newest(releases).folder == releases / "a"
    promote(first, releases)
    shutil.rmtree(first)
    assert newest(releases).metadata.model_version == "b"
    assert sorted(folder.name for folder in releases.iterdir()) == ["a", "b"]


def test_other_weights_under_a_used_version_overwrite_nothing(tmp_path, releases):
    old = promote(candidate(tmp_path, input="images"), releases)
    kept = (old.folder / "model.onnx").read_bytes()
    new = promote(candidate(tmp_path, input="features"), releases)
    assert new.folder != old.folder
    assert (old.folder / "model.onnx").read_bytes() == kept
    assert newest(releases).metadata.input == "features"


def test_a_version_cannot_name_a_folder_elsewhere(tmp_path, releases):
    release = promote(candidate(tmp_path, version="../up"), releases)
    assert release.folder.resolve().parent == releases
    assert newest(releases) == release


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "query.mar").unlink(),
        lambda folder: (folder / "query.mar").write_bytes(b"PK half"),
        lambda folder: write_tiny_model(folder / "model.onnx", version="not packaged yet"),
    ],
)
def test_an_unfinished_candidate_is_not_released(tmp_path, releases, damage):
    folder = candidate(tmp_path)
    damage(folder)
    with pytest.raises(InputError, match="dvc repro"):
        promote(folder, releases)
    assert list(releases.iterdir()) == []


def test_servers_that_start_together_share_one_release(tmp_path, releases):
    folder = candidate(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        promoted = list(pool.map(lambda _: promote(folder, releases).folder, range(4)))
    assert set(promoted) == set(releases.iterdir()) == {releases / "tiny-1"}

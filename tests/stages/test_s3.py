"""A workspace whose images are in a local S3 server."""

import contextlib
import os

import pytest
from s3fs import S3FileSystem

from adapt.cli import app
from adapt.data.domains import read_domain
from adapt.utils.storage import as_path
from adapt.workspace import layout
from serve.errors import InputError
from tests.helpers.s3 import s3_server
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The same files on this machine and in the bucket."""
    local = tmp_path_factory.mktemp("images")
    write_pictures(local / "old", ["cup", "pen"], 6)
    write_pictures(local / "new", ["cup", "pen", "key"], 5, shifted=True)
    (local / "new/cup/0.png").rename(local / "new/cup/50% ré #1 [a]?.png")
    (local / "new/cup/.hidden.png").write_bytes(b"not an image")
    (local / "newer").mkdir()
    (local / "newer/1.png").write_bytes(b"beside the folder, and not in it")
    with s3_server() as bucket:
        for file in local.rglob("*.png"):
            (as_path(bucket) / file.relative_to(local).as_posix()).write_bytes(file.read_bytes())
        yield local, bucket


def test_a_bucket_gives_the_same_model_as_a_folder(folders, tmp_path, capsys):
    options = ("--backbone", "small-cnn", "--budget", 4, "--rounds", 1, "--set", "backbone.image_size=16")
    local, remote = (
        init(tmp_path / name, "--source", f"{root}/old", "--target", f"{root}/new/", *options)
        for name, root in zip(("local", "remote"), folders, strict=True)
    )
    assert local.build(stop="report").version == remote.build(stop="report").version
    assert local.rows(layout.TO_LABEL) == remote.rows(layout.TO_LABEL)
    assert (remote.root / layout.LABELING_PAGE).read_text().count("data:image/jpeg") == 4

    stamp = (remote.root / layout.FINGERPRINTS / "data.txt").read_text
    before = stamp()
    assert remote.build(stop="fingerprint") and stamp() == before
    added = as_path(f"{folders[1]}/new/added.png")
    added.write_bytes((folders[0] / "old/cup/0.png").read_bytes())
    with contextlib.chdir(remote.root):
        app(["status"], standalone_mode=False)
    assert "added.png" in "".join(capsys.readouterr())
    assert remote.build(stop="fingerprint") and stamp() != before
    added.unlink()


def test_an_endpoint_with_no_scheme_is_named(folders, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"))
    S3FileSystem.clear_instance_cache()
    with pytest.raises(InputError, match=r"Invalid endpoint.*AWS_ENDPOINT_URL"):
        read_domain(as_path(f"{folders[1]}/new"), labelled=False)
    S3FileSystem.clear_instance_cache()


def test_a_bucket_may_be_its_own_truth(folders, tmp_path):
    old, new = (f"{folders[1]}/{name}" for name in ("old", "new"))
    workspace = init(tmp_path, "--source", old, "--target", new, "--truth", new).build(stop="pull")
    assert '"key/0.png": "key"' in (workspace.root / layout.TRUTH).read_text()


@pytest.mark.parametrize("address", ["s3://no-such-bucket/new", "s3://pictures/ne", "s3://pictures/a.npz"])
def test_a_wrong_address_is_named(folders, address):
    with pytest.raises(InputError, match=address):
        read_domain(as_path(address), labelled=False)

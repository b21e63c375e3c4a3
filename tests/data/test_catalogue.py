"""The catalogue and its downloader, against a server on loopback."""

import hashlib
import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from adapt.data.catalogue import DATASETS, Dataset, Part, fetch_domain
from adapt.data.domains import read_domain, source_classes
from adapt.data.download import unpack
from serve.errors import InputError
from serve.inference.images import decode
from tests.helpers.files import write, write_images

IDS = ["mug/a.png", "pen/b.png"]


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/toy")
            self.end_headers()
        elif self.path == "/toy":
            self.send_response(200)
            self.send_header("Content-Length", len(self.server.body))
            self.end_headers()
            self.wfile.write(self.server.body[: self.server.cut])
        else:
            self.send_error(404)

    def log_message(self, *_):
        pass


@pytest.fixture
def folder(tmp_path):
    for domain in ("studio", "Real_World"):
        write_images(tmp_path / "copy" / "toy v1" / domain / "images", *IDS)
    return tmp_path / "copy"


def packed(folder, format="gztar"):
    return Path(shutil.make_archive(folder.with_name("packed"), format, folder))


@pytest.fixture
def site(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Site) as server:
        server.body, server.cut, server.requests = packed(folder).read_bytes(), None, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def list_toy(monkeypatch):
    def list_toy(url=None, checksum=None):
        parts = dict.fromkeys(("studio", "Real World"), Part(url, checksum, len(IDS)))
        monkeypatch.setitem(DATASETS, "toy", Dataset("the toy's home page", 2, parts))

    list_toy()
    return list_toy


def fetched_ids(domain="studio", copy=None):
    return read_domain(fetch_domain("toy", domain, copy), labelled=True).ids


def files_in(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize("algorithm", ["md5", "sha256", None])
def test_one_download_serves_every_domain(site, list_toy, algorithm):
    checksum = algorithm and f"{algorithm}:{hashlib.new(algorithm, site.body).hexdigest()}"
    list_toy(f"{site.url}/moved", checksum)
    assert fetched_ids("studio") == fetched_ids("real-world") == IDS
    assert site.requests == 2  # The redirect, then the file.


def test_a_wrong_checksum_keeps_nothing(site, list_toy, cache):
    list_toy(f"{site.url}/toy", f"sha256:{'0' * 64}")
    with pytest.raises(InputError, match=r"does not have the checksum.*home page.*data\.copy"):
        fetched_ids()
    assert files_in(cache) == []


def test_an_interrupted_download_keeps_nothing_and_the_next_one_works(site, list_toy, cache):
    list_toy(f"{site.url}/toy")
    site.cut = 100
    with pytest.raises(InputError, match="could not be fetched"):
        fetched_ids()
    assert files_in(cache) == []
    site.cut = None
    assert fetched_ids() == IDS


@pytest.mark.parametrize(("route", "message"), [("gone", "status 404"), ("toy", "a web page")])
def test_a_dead_link(site, list_toy, cache, route, message):
    site.body = b"<!DOCTYPE html><p>Too large to scan for viruses"
    list_toy(f"{site.url}/{route}")
    with pytest.raises(InputError, match=rf"{message}.*data\.copy"):
        fetched_ids()
    assert files_in(cache) == []


@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_a_users_archive(folder, list_toy, format):
    archive = packed(folder, format)
    half = write(archive.with_name("half"), archive.read_bytes()[: archive.stat().st_size // 2 - 1])
    with pytest.raises(InputError, match=r"not a whole zip or tar archive|get a whole copy"):
        fetched_ids(copy=half)
    assert fetched_ids("Real World", archive) == IDS


def test_a_users_folder_is_used_in_place(folder, list_toy):
    studio = folder / "toy v1" / "studio"
    for copy in (folder, studio.parent, studio):
        assert fetch_domain("toy", "studio", copy) == studio / "images"


def test_a_copy_that_is_not_the_data_set(folder, list_toy):
    (folder / "toy v1/studio/images/pen/b.png").unlink()
    for copy, message in (
        (folder, "has 1 images in 1 classes, not 2 in 2"),
        (folder / "toy v1/Real_World", "holds no folder studio"),
        (folder / "typo", "does not exist"),
        (None, "no download address"),
    ):
        with pytest.raises(InputError, match=message):
            fetched_ids(copy=copy)


def test_a_feature_file_is_checked_by_its_hash(site, tmp_path, monkeypatch):
    part = Part(f"{site.url}/toy", f"sha256:{hashlib.sha256(site.body).hexdigest()}")
    monkeypatch.setitem(DATASETS, "toy", Dataset("the toy's home page", 2, {"surf/dslr": part}))
    assert fetch_domain("toy", "surf/dslr").read_bytes() == site.body
    file = write(tmp_path / "features/surf/dslr.mat", site.body)
    assert fetch_domain("toy", "surf/dslr", tmp_path) == fetch_domain("toy", "surf/dslr", file) == file
    with pytest.raises(InputError, match="another checksum"):
        fetch_domain("toy", "surf/dslr", write(file, b"other"))


def test_a_tar_file_unpacks_where_python_has_no_filter(tmp_path, monkeypatch):
    # As in Python 3.11.2.
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda self, path: None)
    monkeypatch.delattr(tarfile, "FilterError", raising=False)
    write(tmp_path / "set/mug/a.png", b"mug")
    (tmp_path / "set/mug/link.png").symlink_to("a.png")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "set", "set")
    folder = unpack(tmp_path / "a.tar.gz", tmp_path / "out") / "set/mug"
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {
        "a.png": b"mug",
        "link.png": b"mug",
    }


def test_an_archive_stays_in_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../outside"), io.BytesIO())
    with pytest.raises(InputError, match="not safe to unpack"):
        unpack(tmp_path / "a.tar", tmp_path / "out")
    assert files_in(tmp_path) == [tmp_path / "a.tar"]


@pytest.mark.parametrize(
    ("dataset", "domain", "meant"), [("ofice31", "dslr", "office31"), ("Office-31", "webcamm", "webcam")]
)
def test_a_mistyped_name(dataset, domain, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        fetch_domain(dataset, domain)


@pytest.mark.slow
def test_the_built_in_digits():
    for name, part in DATASETS["digits"].domains.items():
        domain = read_domain(fetch_domain("digits", name), labelled=True)
        assert (len(domain), source_classes(domain)) == (part.images, list("0123456789"))
        pixels = decode(domain.file(0).read_bytes(), 28)
        assert pixels[0, 0, 0] == 0 and pixels.max() > 200

"""Files are hashed once, and again only when they change."""

import hashlib
import os

from adapt.data import digests
from adapt.data.domains import read_domain
from serve.utils.files import file_digest


def test_only_new_and_changed_files_are_read_again(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / f"{name}.png").write_text(name)
    read_domain(tmp_path, labelled=False)
    # The same size and the same time of writing, as `cp -p` leaves them.
    before = (tmp_path / "b.png").stat()
    (tmp_path / "b.png").write_text("x")
    os.utime(tmp_path / "b.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "c.png").unlink()
    (tmp_path / "d.png").write_text("d")
    read = []
    monkeypatch.setattr(digests, "file_digest", lambda path: read.append(path.name) or file_digest(path))
    domain = read_domain(tmp_path, labelled=False)
    assert read == ["b.png", "d.png"]
    assert domain.digests == [hashlib.sha256(content).hexdigest() for content in (b"a", b"x", b"d")]

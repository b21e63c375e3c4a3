"""The embed stage on one machine: the cache, memory, and interruptions."""

import contextlib
import resource
import shutil
import sqlite3
import tracemalloc
from functools import partial

import numpy as np
import pytest

from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.utils.streams import LOOK_AHEAD, look_ahead
from adapt.workspace import layout
from serve.errors import InputError
from serve.inference import images
from tests.helpers.embedding import Gate, Pool, finish, noise, write_noise
from tests.helpers.files import write


def pool(folder, numbers, **options):
    return Pool(folder, write_noise(folder / "target", numbers), **options)


def cached(cache):
    """How many vectors a sound cache holds."""
    (file,) = cache.glob("features-v1/*.sqlite")
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("SELECT count(*) FROM features").fetchone()[0]


@pytest.mark.slow
def test_the_stage_writes_what_save_would_without_the_bad_images(tmp_path, capsys):
    write(tmp_path / "target/cut.png", noise(0)[:60])
    write(tmp_path / "target/00600.png", noise(600))
    small = pool(tmp_path, range(600)).run("embed")
    small.check(range(601))
    assert "cut.png" in capsys.readouterr().err
    Embedded(*embed(small.listed(), small.graph)).save(tmp_path / "saved")
    for name in ("domain.json", "features.npy"):
        assert (tmp_path / "saved" / name).read_bytes() == (
            tmp_path / layout.FEATURES / "target" / name
        ).read_bytes()


def test_copies_are_embedded_once(tmp_path, cache):
    write(tmp_path / "target/copy.png", noise(1))
    features = pool(tmp_path, range(3)).run("embed").embedded.features
    np.testing.assert_array_equal(features[3], features[1])
    assert cached(cache) == 3 + 2


def test_one_percent_more_images_embeds_only_those(tmp_path):
    growing = pool(tmp_path, range(300)).run("embed")
    write_noise(tmp_path / "target", range(300, 303))
    growing.run("pull")
    for number in range(300):  # Reading one would now stop the run.
        (tmp_path / f"target/{number:05}.png").unlink()
    growing.run("embed").check(range(303))


def test_vectors_from_another_decoder_are_not_used(tmp_path, monkeypatch):
    small = pool(tmp_path, range(3))
    with monkeypatch.context() as older:
        older.setattr(images, "DECODER_VERSION", images.DECODER_VERSION - 1)
        older.setattr(images, "decode", lambda _, side, rule: np.zeros((side, side, 3), np.uint8))
        assert not small.run("embed").embedded.features.any()
    small.run("embed").check(range(3))


def test_a_class_whose_images_are_all_damaged_is_named(tmp_path, capsys):
    write(tmp_path / "source/ring/cut.png", noise(0)[:60])
    pool(tmp_path, [0]).run("embed")
    assert "no image of the classes 'ring'" in capsys.readouterr().err


@pytest.mark.slow
def test_memory_does_not_grow_with_the_pool(tmp_path, monkeypatch):
    width, peaks = 4096, {}
    monkeypatch.setattr("adapt.data.cache.DIGESTS_PER_QUERY", 32)
    monkeypatch.setattr("adapt.data.embedding.IMAGES_PER_COMMIT", 32)
    pool(tmp_path, [0]).run("embed")  # The first run imports modules.
    for count in (200, 500):
        monkeypatch.setenv("ACCLIMATE_CACHE", str(tmp_path / f"cache {count}"))
        wide = pool(tmp_path, range(count), width=width)
        tracemalloc.start()
        wide.run("embed")
        peaks[count] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (peaks[500] - peaks[200]) / 300 < width * 4 / 10


def test_reading_stays_a_bounded_way_ahead():
    numbers = iter(range(10_000))
    results = look_ahead(str, numbers)
    assert [next(results), next(results)] == ["0", "1"]
    assert next(numbers) == LOOK_AHEAD + 1


def test_a_file_that_changed_since_it_was_hashed_stays_out_of_the_cache(tmp_path):
    small = pool(tmp_path, range(3))
    write(tmp_path / "target/00001.png", noise(7))
    with pytest.raises(InputError, match=r"00001\.png has changed"):
        small.run("embed")
    write_noise(tmp_path / "target", [1])
    small.run("embed").check(range(3))


def test_storage_that_is_away_stops_the_run_and_drops_no_image(tmp_path):
    small = pool(tmp_path, range(3))
    (tmp_path / "target/00001.png").rename(tmp_path / "away")
    with pytest.raises(InputError, match=r"cannot read .*00001\.png"):
        small.run("embed")
    (tmp_path / "away").rename(tmp_path / "target/00001.png")
    small.run("embed").check(range(3))


def test_a_damaged_cache_is_named(tmp_path, cache):
    small = pool(tmp_path, range(3)).run("embed")
    write(next(cache.glob("features-v1/*.sqlite")), b"not a database " * 100)
    with pytest.raises(InputError, match=r"\.sqlite is damaged.*delete it"):
        small.run("embed")


@pytest.mark.slow
def test_a_killed_run_resumes_from_the_cache_and_gives_the_same_bits(tmp_path, cache):
    killed = pool(tmp_path, range(700))
    whole = np.array(killed.run("embed").embedded.features)
    shutil.rmtree(cache)
    shutil.rmtree(tmp_path / layout.FEATURES)
    files = killed.files_in_turn()
    gate = Gate(files[-1])
    with killed.embedding() as process:
        gate.wait_for(process)
    gate.open()
    assert killed.embedded is None and cached(cache) in (256 + 2, 512 + 2)
    for file in files[: cached(cache) - 2]:
        file.unlink()
    np.testing.assert_array_equal(killed.run("embed").embedded.features, whole)


@pytest.mark.slow
def test_a_full_disk_gets_a_message_and_spoils_nothing(tmp_path, cache):
    full = pool(tmp_path, range(700), width=200)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (400_000, 400_000))
    with full.embedding(preexec_fn=limit) as process:
        assert "free space" in finish(process, status=1)
    assert cached(cache) == 256 + 2

    # Now the cache has them all, and it is features.npy that does not fit.
    embed(full.listed(), full.graph)
    with full.embedding(preexec_fn=limit) as process:
        assert "Make room" in finish(process, status=1)
    assert not any((tmp_path / layout.FEATURES / "target").iterdir())
    full.run("embed").check(range(700))


@pytest.mark.slow
def test_two_runs_share_a_cache(tmp_path, cache):
    numbers = range(400), range(100, 500)
    pools = [pool(tmp_path / name, own) for name, own in zip("ab", numbers, strict=True)]
    # Both see what the cache lacks before either writes, and then race.
    gates = [Gate(each.files_in_turn()[0]) for each in pools]
    with pools[0].embedding() as first, pools[1].embedding() as second:
        for gate, process in zip(gates, (first, second), strict=True):
            gate.wait_for(process)
        for gate in gates:
            gate.open()
        finish(first), finish(second)
    assert cached(cache) == 500 + 2
    for each, own in zip(pools, numbers, strict=True):
        each.check(own)

"""Embedding and prediction on a real Ray cluster of two nodes. A job costs seconds, so they are few."""

import json
import shutil
import socket
import sys
import time

import numpy as np
import pyarrow.parquet
import pytest

from adapt.data.embedding import embed
from adapt.predict.batch import write_predictions
from adapt.utils.cluster import BLOCK, _slots
from adapt.utils.storage import as_path
from adapt.workspace import layout
from serve.errors import InputError
from tests.helpers.embedding import DEADLINE, Gate, Pool, acclimate, finish, noise, write_noise
from tests.helpers.files import write
from tests.helpers.ray_nodes import two_nodes
from tests.helpers.tiny_model import write_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nodes(bucket):
    """Started after the S3 server, so that the workers have its address and keys."""
    with two_nodes() as nodes:
        yield nodes


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACCLIMATE_CACHE", str(tmp_path / "cache"))
    write_tiny_model(tmp_path / "model.onnx")
    write_noise(tmp_path / "one", [0])


def kill_worker_at(gate, process, nodes):
    gate.wait_for(process)
    deadline = time.monotonic() + DEADLINE
    while (worker := nodes.reader_of(gate.file)) is None:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    worker.kill()
    gate.open()


def embed_source_here(pool):
    embed(pool.listed("source"), pool.graph)


def test_embedding_sends_what_the_cache_lacks_and_outlives_a_worker(nodes, bucket, tmp_path):
    write(tmp_path / "target/cut.png", noise(0)[:60])
    pool = Pool(tmp_path, write_noise(tmp_path / "target", range(2 * BLOCK)), cluster=nodes.address)
    remote = write_noise(as_path(f"{bucket}/pool::1"), range(2 * BLOCK, 2 * BLOCK + 20))
    data = {"source": "source", "target": [str(tmp_path / "target"), str(remote)]}
    write(tmp_path / layout.PARAMS, json.dumps({"cluster": nodes.address, "data": data}))
    assert len(pool.run("pull").listed()) == 1 + 2 * BLOCK + 20
    readable, local = embed(pool.listed(), pool.graph)
    shutil.rmtree(tmp_path / "cache")
    embed_source_here(pool)
    embed(readable.take(range(10)), pool.graph)
    for row in range(10):  # Reading one would now stop the run.
        readable.file(row).unlink()
    gate = Gate(readable.file(BLOCK))
    with pool.embedding() as process:
        kill_worker_at(gate, process, nodes)
        messages = finish(process)
    assert "on 2 of the 2 CPUs" in messages and "cut.png: the image is damaged" in messages
    assert pool.embedded.domain == readable
    np.testing.assert_allclose(pool.embedded.features, local, atol=1e-5)


def test_predict_gives_the_local_rows_in_order_and_outlives_a_worker(nodes, bucket, tmp_path):
    remote = write_noise(as_path(f"{bucket}/photos"), range(20))
    (remote / "odd name #1.png").write_bytes(noise(1)[:60])
    write_noise(tmp_path / "photos", range(2 * BLOCK))
    (tmp_path / "photos/link.png").symlink_to("gone")
    paths = ["one/00000.png", str(remote), "photos"]
    write_predictions(tmp_path / "model.onnx", list(map(as_path, paths)), tmp_path / "x.parquet", "cpu", None)
    local = pyarrow.parquet.read_table("x.parquet")
    assert local.num_rows == 1 + 21 + 2 * BLOCK + 1 == local["error"].null_count + 2

    gate = Gate(tmp_path / paths[0])  # In the first block, so that later ones overtake it.
    output = f"{bucket}/results/x.parquet"
    with acclimate(
        "predict", "model.onnx", *paths, "--cluster", nodes.address, "--output", output
    ) as process:
        kill_worker_at(gate, process, nodes)
        finish(process)
    with as_path(output).open("rb") as file:
        assert pyarrow.parquet.read_table(file).to_pylist() == local.to_pylist()


def test_a_workers_error_stops_the_run_and_names_the_node(nodes, tmp_path):
    pool = Pool(tmp_path, tmp_path / "one", cluster=nodes.address)
    embed_source_here(pool)
    shutil.rmtree(tmp_path / "one")
    with pool.embedding() as process:
        messages = finish(process, status=1)
    assert "on 1 of the 2 CPUs" in messages
    assert f"node {socket.gethostname()}: cannot read {tmp_path}/one/00000.png" in messages
    assert not (tmp_path / layout.FEATURES / "target").exists()


@pytest.mark.parametrize(
    ("device", "resources", "slots"),
    [
        ("auto", {"CPU": 16.0}, ("CPU", 16)),
        ("auto", {"CPU": 16.0, "GPU": 2.0}, ("GPU", 2)),
        ("cpu", {"CPU": 16.0, "GPU": 2.0}, ("CPU", 16)),
    ],
)
def test_the_device_decides_what_a_worker_takes(device, resources, slots):
    assert _slots("head:6379", device, resources) == slots


def test_cuda_needs_a_gpu_in_the_cluster():
    with pytest.raises(InputError, match="has no GPU"):
        _slots("head:6379", "cuda", {"CPU": 16.0})


def predict_on(address):
    write_predictions(as_path("model.onnx"), [as_path("one")], as_path("out.csv"), "auto", address)


@pytest.mark.parametrize("address", ["local", "auto", "ray://127.0.0.1:10001", "127.0.0.1:99999", ":6379"])
def test_only_a_host_and_port_is_an_address(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        predict_on(address)


def test_an_address_where_nothing_answers():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no cluster answers"):
            predict_on(f"127.0.0.1:{deaf.getsockname()[1]}")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="the extra `cluster`"):
        predict_on("127.0.0.1:0")

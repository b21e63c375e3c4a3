"""`acclimate serve` when it cannot start, or is not allowed to finish starting."""

import shutil
import signal
import socket

import psutil
import pytest

from adapt import layout
from serve.errors import InputError
from serve.preflight import check_java, check_ports
from serve.releases import promote
from tests.serving.running import assert_gone, assert_stops_cleanly, free_port, serving, write_candidate


@pytest.fixture
def workspace(tmp_path):
    return write_candidate(tmp_path)


def failure(server):
    assert server.process.wait(300) == 1
    assert "Traceback" not in server.output
    return server.output


def wait_for_workers(server):
    """The launcher, the JVM and both workers."""

    def family():
        return psutil.Process(server.process.pid).children(recursive=True)

    server.wait_for(lambda: len(family()) >= 4)
    return family()


def test_no_model(tmp_path):
    with serving(tmp_path, ready=False) as server:
        assert "run `dvc repro`" in failure(server)
    assert list(tmp_path.iterdir()) == []


def test_no_java(workspace):
    with serving(workspace, ready=False, env={"PATH": "", "JAVA_HOME": ""}) as server:
        assert "none on PATH; install Java 17" in failure(server)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("""echo 'java version "1.8.0_402"' >&2""", "Java 8 is too old"),
        ("""echo 'openjdk version "11.0.2" 2019-01-15' >&2""", "Java 11 is too old"),
        ("echo 'Unable to locate a Java Runtime.' >&2; exit 1", "Unable to locate"),
        (None, "none under JAVA_HOME"),
    ],
)
def test_unusable_java(tmp_path, monkeypatch, script, message):
    if script:
        java = tmp_path / "bin" / "java"
        java.parent.mkdir()
        java.write_text(f"#!/bin/sh\n{script}\n")
        java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match=f"{message}.*install Java 17"):
        check_java()


@pytest.mark.parametrize(("offset", "role"), [(0, "predictions"), (1, "management"), (2, "metrics")])
def test_a_taken_port(offset, role):
    port = free_port()
    message = rf"port {port + offset} \({role}\) is in use.*--port"
    with socket.create_server(("127.0.0.1", port + offset)), pytest.raises(InputError, match=message):
        check_ports(port)


@pytest.mark.parametrize("port", [-1, 0, 65534])
def test_a_port_out_of_range(port):
    with pytest.raises(InputError, match="from 1 to 65533"):
        check_ports(port)


def test_a_worker_that_cannot_load(workspace):
    with serving(workspace, "--device", "cuda", ready=False, env={"CUDA_VISIBLE_DEVICES": "-1"}) as server:
        processes = wait_for_workers(server)
        assert "could not load the model: CUDA was asked for" in failure(server)
        assert_gone(processes)


def test_a_hang_up_during_start_up_from_the_newest_release(workspace):
    promote(workspace / layout.CANDIDATE, workspace / layout.RELEASES)
    shutil.rmtree(workspace / layout.CANDIDATE)
    with serving(workspace, ready=False) as server:
        wait_for_workers(server)
        assert_stops_cleanly(server, signal.SIGHUP)
        assert "Serving the newest release" in server.output


def test_a_killed_command_leaves_no_server(workspace):
    with serving(workspace, ready=False, env={"TMPDIR": str(workspace)}) as server:
        processes = wait_for_workers(server)
        server.process.kill()
        assert_gone(processes)

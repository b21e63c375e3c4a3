"""`acclimate serve` when it cannot start, or is not allowed to finish starting."""

import contextlib
import shutil
import signal
import socket

import psutil
import pytest

from adapt.workspace import layout
from serve.errors import InputError
from serve.handlers import ROUTES
from serve.server.files import Settings
from serve.server.preflight import check_java, check_ports, checked_host
from serve.server.slots import SLOTS, Slot
from serve.server.torchserve import properties
from tests.helpers.servers import (
    acclimate,
    assert_gone,
    assert_stops_cleanly,
    free_port,
    serving,
    write_candidate,
)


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
    with contextlib.chdir(tmp_path), pytest.raises(InputError, match="run `dvc repro`"):
        acclimate("serve", "--port", free_port())
    assert list(tmp_path.iterdir()) == []


def test_no_java(workspace, monkeypatch):
    for name in ("PATH", "JAVA_HOME"):
        monkeypatch.setenv(name, "")
    with contextlib.chdir(workspace), pytest.raises(InputError, match="none on PATH; install Java 17"):
        acclimate("serve", "--port", free_port())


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


@pytest.mark.parametrize("host", ["0.0.0.0", "192.0.2.1"])
def test_beyond_loopback_no_auth_needs_its_own_flag(tmp_path, host):
    # Were the refusal to fail, the port would be refused before anything is bound.
    with contextlib.chdir(tmp_path), pytest.raises(InputError, match="add --open-to-anyone"):
        acclimate("serve", "--no-auth", "--host", host, "--port", 0)
    assert checked_host(host, keyless=True, allow_keyless=True) == host
    assert checked_host(host, keyless=False, allow_keyless=False) == host
    assert checked_host("localhost", keyless=True, allow_keyless=False) == "127.0.0.1"


@pytest.mark.parametrize("host", ["", "0", "::", "example.org", "127.0.0.1\nenable_model_api=true"])
def test_a_host_must_be_an_address(host):
    with pytest.raises(InputError, match="not an IPv4 address"):
        checked_host(host, keyless=False, allow_keyless=False)


def test_only_predictions_leave_loopback(tmp_path):
    for route in ROUTES:
        for name in SLOTS:
            Slot(tmp_path, route, name).create({})
    written = properties(Settings(port=8080, host="0.0.0.0"), tmp_path)
    assert {key: value for key, value in written.items() if key.endswith("_address")} == {
        "inference_address": "http://0.0.0.0:8080",
        "management_address": "http://127.0.0.1:8081",
        "metrics_address": "http://127.0.0.1:8082",
        "grpc_inference_address": "127.0.0.1",
        "grpc_management_address": "127.0.0.1",
    }


@pytest.mark.slow
def test_a_worker_that_cannot_load(workspace):
    with serving(workspace, "--device", "cuda", ready=False, env={"CUDA_VISIBLE_DEVICES": "-1"}) as server:
        processes = wait_for_workers(server)
        assert "could not load the model: CUDA was asked for" in failure(server)
        assert_gone(processes)


@pytest.mark.slow
def test_a_hang_up_during_start_up_from_the_live_release(workspace, request):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the server would ignore it too.
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    with contextlib.chdir(workspace):
        acclimate("deploy")
    shutil.rmtree(workspace / layout.CANDIDATE)
    with serving(workspace, ready=False) as server:
        wait_for_workers(server)
        assert_stops_cleanly(server, signal.SIGHUP)
        assert "releases/tiny-1" in server.output


@pytest.mark.slow
def test_a_killed_command_leaves_no_server(workspace):
    with serving(workspace, ready=False, env={"TMPDIR": str(workspace)}) as server:
        processes = wait_for_workers(server)
        server.process.kill()
        assert_gone(processes)

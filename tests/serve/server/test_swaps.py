"""One real server, while releases come and go and workers die. ACCLIMATE_SOAK=1 runs the full size.

The tests run in order, and each leaves the server sound.
"""

import base64
import itertools
import os
import signal
import subprocess
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path
from threading import Event

import httpx
import psutil
import pytest

from adapt.config.params import read_yaml
from adapt.workspace import layout
from adapt.workspace.creation import create_workspace
from adapt.workspace.layout import RELEASE_RECORD
from serve.errors import InputError
from serve.handlers import ROUTES
from serve.inference.metadata import OPTIONAL_OUTPUTS, OUTPUTS
from serve.releases.record import Record
from serve.server.files import key_headers
from serve.server.management import Management, ready_workers
from serve.server.slots import SLOTS
from serve.server.tuning import START_SECONDS, worker_settings
from tests.helpers.servers import ACCLIMATE, PATIENCE_SECONDS, acclimate, assert_gone, rebuild, serving
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.slow

SOAK = os.environ.get("ACCLIMATE_SOAK") == "1"
# Clients with no pause would starve the loading workers on a small machine.
ROUNDS, CLIENTS_A_ROUTE, PAUSE_SECONDS = (10, 8, 0.05) if SOAK else (1, 2, 0.5)

RED = picture("red")
REQUESTS = {
    "classify": {"content": RED},
    "query": {"json": {"items": [{"id": id, "image": base64.b64encode(RED).decode()} for id in range(4)]}},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("swaps")
    create_workspace(workspace, {"data.source": "gone", "data.target": "gone"})
    # The first release has only the outputs that the earliest models had.
    rebuild(workspace, version="first", outputs=[name for name in OUTPUTS if name not in OPTIONAL_OUTPUTS])
    with chdir(workspace), serving(workspace, "--device", "cpu") as running:
        yield running


def ask(server, route):
    return server.post(route, **REQUESTS[route])


def versions(server):
    return [ask(server, route).json()["model_version"] for route in ROUTES]


def live():
    return Record.load(RELEASE_RECORD).live


def manage(server, path, method="GET"):
    url, headers = f"http://127.0.0.1:{server.port + 1}/{path}", key_headers(server.folder, "management")
    return httpx.request(method, url, headers=headers, trust_env=False, verify=False, timeout=120)


def describe(server, route):
    return manage(server, f"models/{route}").json()[0]


def workers(server, route):
    return [psutil.Process(pid) for pid in ready_workers(describe(server, route))]


def slots_in_use(server):
    slots = [slot for route in ROUTES for slot in manage(server, f"models/{route}/all").json()]
    return sum(bool(slot["workers"]) for slot in slots)


def assert_settled(server, version):
    assert [live(), *versions(server)] == [version] * 3
    assert slots_in_use(server) == len(ROUTES)


@contextmanager
def load(server):
    """Clients on both routes that never retry. Afterwards, this counts (route, status, version)."""
    done, answers = Event(), Counter()

    def client(route):
        url, headers, own = f"{server.url}/predictions/{route}", key_headers(server.folder), Counter()
        with httpx.Client(headers=headers, trust_env=False, verify=False, timeout=PATIENCE_SECONDS) as http:
            while True:
                last = done.wait(PAUSE_SECONDS)
                answer = http.post(url, **REQUESTS[route])
                own[route, answer.status_code, answer.json().get("model_version")] += 1
                if last:
                    return own

    with ThreadPoolExecutor(len(ROUTES) * CLIENTS_A_ROUTE) as pool:
        clients = [pool.submit(client, route) for route in ROUTES * CLIENTS_A_ROUTE]
        try:
            yield answers
        finally:
            done.set()
    answers.update(sum((one.result() for one in clients), Counter()))


@pytest.mark.parametrize("route", ROUTES)
def test_a_worker_has_as_long_to_load_as_we_wait_and_loads_no_pytorch(server, route):
    assert describe(server, route)["startupTimeout"] == START_SECONDS > 120
    libraries = " ".join(part.path for worker in workers(server, route) for part in worker.memory_maps())
    assert "onnxruntime" in libraries and "libtorch" not in libraries


def test_a_model_from_before_certainty_is_served(server):
    for answer in (ask(server, "classify").json(), ask(server, "query").json()["items"][0]):
        assert (answer["label"], answer["certainty"]) == ("red", None)


def test_deploys_and_rollbacks_under_load_lose_no_request(server):
    new = [f"round-{number}" for number in range(ROUNDS)]
    with load(server) as answers:
        for version in new:
            retired = [worker for route in ROUTES for worker in workers(server, route)]
            rebuild(server.workspace, version=version)
            acclimate("deploy")
            assert_settled(server, version)
            assert_gone(retired)
            for route in ROUTES:
                wanted, found = worker_settings(route, "cpu"), describe(server, route)
                assert (found["batchSize"], len(found["workers"])) == (
                    wanted["batchSize"],
                    wanted["minWorkers"],
                )
            acclimate("rollback")
            assert_settled(server, "first")
    by_status = Counter((route, status) for route, status, _ in answers.elements())
    print(f"{ROUNDS} deploys and {ROUNDS} rollbacks: {dict(by_status)}")
    assert set(answers) == set(itertools.product(ROUTES, [200], ["first", *new]))


def test_an_archive_that_fails_to_load_leaves_both_routes_as_they_were(server):
    rebuild(server.workspace, version="broken")
    # The second route's, so that the first has loaded by then.
    with zipfile.ZipFile(layout.CANDIDATE / "query.mar", "w") as archive:
        archive.write(layout.MODEL, "model.onnx")
        archive.writestr("handler.py", "from serve.handlers.gone import handle")
    with (
        load(server) as answers,
        pytest.raises(InputError, match=r"(?s)handlers\.gone.*live release is first"),
    ):
        acclimate("deploy")
    assert set(answers) == {(route, 200, "first") for route in ROUTES}
    assert_settled(server, "first")
    assert not (layout.RELEASES / "broken").exists()


def test_the_next_command_repairs_deploys_that_were_cut_short(server, monkeypatch, capsys):
    rebuild(server.workspace, version="cut")
    with subprocess.Popen([ACCLIMATE, "deploy"]) as killed:
        server.wait_for(lambda: slots_in_use(server) > len(ROUTES) or killed.poll() is not None)
        killed.kill()
    assert [live(), *versions(server)] == ["first"] * 3

    def switch_classify_alone(management, slot, switch=Management.switch_to):
        if slot.route != "classify":
            raise InputError("cut short")
        switch(management, slot)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="live release is cut"):
        patch.setattr(Management, "switch_to", switch_classify_alone)
        acclimate("deploy")
    acclimate("releases")
    assert f"query on port {server.port} serves first. If" in capsys.readouterr().err
    acclimate("rollback")
    assert_settled(server, "first")


@pytest.mark.parametrize("route", ROUTES if SOAK else ROUTES[:1])
def test_workers_killed_while_idle_come_back(server, route):
    doomed = workers(server, route)
    for worker in doomed:
        worker.kill()
    killed = time.monotonic()
    # Until TorchServe has noticed, a request counts as in the dead worker's hands.
    server.wait_for(lambda: ready_workers(describe(server, route)).isdisjoint(one.pid for one in doomed))
    assert ask(server, route).status_code == 200
    print(f"{route}, killed while idle: answered after {time.monotonic() - killed:.1f} s")


@pytest.mark.parametrize("route", ROUTES if SOAK else ROUTES[1:])
def test_workers_killed_in_mid_request_leave_no_client_hanging(server, route):
    settings = worker_settings(route, "cpu")
    server.wait_for(lambda: len(workers(server, route)) == settings["minWorkers"])
    doomed = workers(server, route)
    for worker in doomed:
        worker.suspend()
    in_hand = len(doomed) * settings["batchSize"]
    with ThreadPoolExecutor(in_hand + 2) as pool:
        try:
            asked = [pool.submit(ask, server, route) for _ in range(in_hand + 2)]
            server.wait_for(lambda: describe(server, route)["jobQueueStatus"]["pendingRequests"] >= 2)
        finally:
            for worker in doomed:
                worker.kill()
        killed = time.monotonic()
        statuses = Counter(one.result().status_code for one in asked)
    print(f"{route}, killed in mid-request: all answered after {time.monotonic() - killed:.1f} s: {statuses}")
    # Those in a worker's hands fail, and those in the queue wait for the next worker.
    assert set(statuses) <= {200, 500, 507} and 2 <= statuses[200] < len(asked)


def test_a_swap_waits_for_the_slowest_of_several_workers(server, monkeypatch):
    manage(server, "models/query?min_worker=2&max_worker=2", "PUT").raise_for_status()
    server.wait_for(lambda: len(workers(server, "query")) == 2)
    slow, pings = workers(server, "query")[0], []

    def noted(management, slot, ping=Management._ping_worker):
        pings.append(slot.route)
        return ping(management, slot)

    monkeypatch.setattr(Management, "_ping_worker", noted)
    slow.suspend()
    with ThreadPoolExecutor(8) as pool:
        try:
            # The workers take turns, so the slow one gets one of these, and keeps it.
            asked = [pool.submit(ask, server, "query") for _ in range(6)]
            server.wait_for(lambda: sum(one.done() for one in asked) == 5)
            rebuild(server.workspace, version="patient")
            deploy = pool.submit(acclimate, "deploy")
            server.wait_for(lambda: pings.count("query") > 3 or deploy.done())
            assert versions(server) == ["patient"] * 2
        finally:
            slow.resume()
        deploy.result()
    assert [one.result().json()["model_version"] for one in asked] == ["first"] * 6
    assert_settled(server, "patient")


def test_a_second_server_starts_on_the_live_release_and_two_deploys_at_once_move_both(server):
    rebuild(server.workspace, version="shared")
    with serving(server.workspace, "--no-auth", "--device", "cpu") as keyless:
        assert "the candidate is not the live release, patient" in keyless.output
        assert versions(keyless) == ["patient"] * 2
        deploys = [subprocess.Popen([ACCLIMATE, "deploy"]) for _ in range(2)]
        assert [deploy.wait(2 * PATIENCE_SECONDS) for deploy in deploys] == [0, 0]
        for one in (server, keyless):
            assert_settled(one, "shared")
        assert Record.load(RELEASE_RECORD).trail[-2:] == ["patient", "shared"]
        # Even where the management port takes no key, nobody can load a model through it, or drop one.
        assert manage(keyless, f"models?url={server.workspace / layout.CANDIDATE}", "POST").status_code == 405
        assert manage(keyless, f"models/classify/{SLOTS[0]}", "DELETE").status_code == 405


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_run_that_fails_or_is_interrupted_touches_nothing_live(server, interrupted):
    def released():
        return {path: path.read_bytes() for path in (RELEASE_RECORD, *layout.RELEASES.glob("*/*"))}

    rebuild(server.workspace, version="doomed")
    before, version = released(), live()
    # DVC deletes the candidate and starts the stage, which fails, since its inputs are empty.
    for name in read_yaml(Path("dvc.yaml").read_text(), "dvc.yaml")["stages"]["export"]["deps"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    command = [ACCLIMATE.with_name("dvc"), "repro", "--single-item", "export"]
    path = f"{ACCLIMATE.parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(command, env=os.environ | {"PATH": path}, start_new_session=True) as run:
        if interrupted:
            server.wait_for(lambda: not layout.MODEL.exists())
            os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode and not layout.MODEL.exists()
    with pytest.raises(InputError, match="dvc repro"):
        acclimate("deploy")
    assert released() == before
    assert_settled(server, version)


def test_the_doctor_knows_the_workspaces_own_server(server, capsys):
    acclimate("doctor", "--port", server.port)
    assert "held by this workspace's server" in capsys.readouterr().out

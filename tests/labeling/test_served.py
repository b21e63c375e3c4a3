"""`acclimate score` and `acclimate gateway`. They are in one file to share one real TorchServe."""

import base64
import json
import stat
from pathlib import Path

import httpx
import numpy as np
import pytest

from adapt.labeling import query_client, scoring
from serve.errors import InputError
from serve.gateway.label_config import LabelConfig
from serve.utils.files import file_digest
from tests.helpers.files import write
from tests.helpers.http_stub import stand_in
from tests.helpers.labeling import gateway, rows
from tests.helpers.servers import acclimate, serving, write_candidate
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}
PERSONAL_TOKEN = "a.personal.token"
CONFIG = """<View><Image name="photo" value="$url"/><Choices name="colour" toName="photo">
<Choice value="Red"/><Choice value="Blue" alias="blue"/><Choice value="unknown"/></Choices></View>"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(write_candidate(tmp_path_factory.mktemp("served"))) as running:
        assert running.key
        yield running


@pytest.fixture(scope="module")
def elsewhere():
    """A host that the gateway was not told about. It would hand out a picture."""
    with stand_in(lambda _: (200, {}, picture("red"))) as host:
        yield host


@pytest.fixture(scope="module")
def studio(elsewhere):
    """Label Studio's files, behind access tokens that open one file each."""
    valid = []

    def answer(asked):
        if asked.path == "/api/token/refresh/" and json.loads(asked.body) == {"refresh": PERSONAL_TOKEN}:
            valid.append(f"access-{len(host.asked)}")
            return 200, JSON, json.dumps({"access": valid[-1]}).encode()
        if (token := asked.authorization.removeprefix("Bearer ")) not in valid:
            return 401, JSON, b"{}"
        valid.remove(token)
        if "moved" in asked.path:
            return 302, {"Location": f"{elsewhere.url}/data/red.png"}, b""
        return 200, {}, picture("blue")

    with stand_in(answer) as host:
        yield host


@pytest.fixture(scope="module")
def front(server, studio):
    variables = {"LABEL_STUDIO_URL": studio.url, "LABEL_STUDIO_API_KEY": PERSONAL_TOKEN}
    with gateway(server.workspace, server.port, **variables) as running:
        yield running


@pytest.fixture(autouse=True)
def _in_the_workspace(server, monkeypatch):
    monkeypatch.chdir(server.workspace)
    monkeypatch.setattr(query_client, "PAUSES", (0, 0))
    for name in ("ACCLIMATE_KEY", "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def folder(tmp_path):
    """More than two chunks of colours."""
    for number, colour in enumerate(np.random.default_rng(0).integers(256, size=(150, 3)).tolist()):
        write(tmp_path / "photos" / f"{number % 3}/{number:03}.png", picture(tuple(colour)))
    return tmp_path / "photos"


def score(folder, url, *options):
    output = folder.with_name("scores.csv")
    output.unlink(missing_ok=True)
    acclimate("score", folder, "--url", url, "--output", output, *options)
    return rows(output)


def encoded(data):
    return base64.b64encode(data).decode()


def test_score_selects_over_the_whole_folder_as_one_query_would(server, folder):
    files = sorted(folder.rglob("*.png"))
    items = [
        {"id": file.relative_to(folder).as_posix(), "image": encoded(file.read_bytes())} for file in files
    ]
    whole = server.post("query", json={"items": items, "select": 8}).json()
    table = score(folder, server.url, "--select", 8)
    assert all(row["sha256"] == file_digest(folder / row["id"]) for row in table)
    assert len(table) == 150 > 2 * scoring.CHUNK_IMAGES
    assert [(row["id"], row["rank"]) for row in table[:9]] == [
        *((name, str(rank)) for rank, name in enumerate(whole["selected"], 1)),
        (table[8]["id"], ""),
    ]
    for row, item in zip(sorted(table, key=lambda row: row["id"]), whole["items"], strict=True):
        assert (row["id"], row["label"], row["guess"]) == (item["id"], "", item["label"] or "unknown")
        assert float(row["query_score"]) == pytest.approx(item["query_score"], abs=1e-6)


def test_score_reports_bad_files_and_picks_a_picture_once(server, tmp_path):
    files = {"=red.PNG": picture("red"), "same.jpg": picture("red", "BMP"), "grey.png": picture("grey")}
    files |= {"cut.png": picture("blue")[:50], "empty.jpg": b"", ".DS_Store": b"", "__MACOSX/._a.png": b""}
    for name, contents in files.items():
        write(tmp_path / "photos" / name, contents)
    table = score(tmp_path / "photos", server.url)
    assert [(row["id"], row["rank"], row["guess"], bool(row["error"])) for row in table] == [
        ("grey.png", "1", "unknown", False),
        ("'=red.PNG", "2", "red", False),
        ("cut.png", "", "", True),
        ("empty.jpg", "", "", True),
        ("same.jpg", "", "red", False),
    ]


def test_score_waits_out_a_busy_proxy_with_a_size_limit(server, folder, capsys):
    def answer(asked):
        if len(proxy.asked) < 3:
            return 503, {}, b"busy"
        if len(json.loads(asked.body)["items"]) > 40:
            return 413, {}, b""
        return 200, JSON, server.post("query", JSON, content=asked.body).content

    with stand_in(answer) as proxy:
        assert score(folder, proxy.url) == score(folder, server.url)
    assert capsys.readouterr().err.count("trying again") == 2
    # The server's key is for its own port alone.
    assert {asked.authorization for asked in proxy.asked} == {None}


@pytest.mark.parametrize(("status", "message"), [(503, "`acclimate serve` is running"), (200, "check --url")])
def test_score_gives_up_on_what_is_not_the_server(folder, status, message):
    with stand_in(lambda _: (status, {}, b"<html>")) as other, pytest.raises(InputError, match=message):
        score(folder, other.url)
    assert not folder.with_name("scores.csv").exists()


def test_score_does_not_mix_two_models(server, folder):
    def answer(asked):
        said = server.post("query", JSON, content=asked.body).json()
        return 200, JSON, json.dumps(said | {"model_version": f"v{len(proxy.asked)}"}).encode()

    with stand_in(answer) as proxy, pytest.raises(InputError, match="changed midway"):
        score(folder, proxy.url)


def test_score_refusals(server, folder):
    with pytest.raises(InputError, match="refused the key"):
        score(folder, server.url, "--key", "wrong")
    with pytest.raises(InputError, match="over the limit"):
        score(folder, server.url, "--select", 2001)
    with pytest.raises(InputError, match="not a folder with images"):
        score(folder / "absent", server.url)
    with pytest.raises(InputError, match="is there already"):
        acclimate("score", folder, "--url", server.url, "--output", folder / "0/000.png")


def test_score_through_the_gateway(server, front, folder, monkeypatch):
    direct = score(folder, server.url)
    with pytest.raises(InputError, match="refused the key"):
        score(folder, front.url)
    monkeypatch.setenv("ACCLIMATE_KEY", front.key)
    assert score(folder, front.url) == direct


@pytest.mark.parametrize(
    "path", ["/predictions/classify", "/predictions/query", "/health", "/setup", "/predict"]
)
def test_the_gateway_wants_its_own_key(server, front, path):
    wrong = [f"Bearer {server.key}", f"Bearer {front.key[:-1]}", f"Token {front.key}", "Basic é", "Bearer"]
    for headers in ({}, *({"Authorization": value.encode()} for value in wrong)):
        assert front.request("GET" if path == "/health" else "POST", path, headers).status_code == 401


def test_the_gateway_passes_on_the_two_routes_and_no_other(server, front):
    for method, content in (("POST", picture("red")), ("PUT", picture("blue")), ("POST", b"no image")):
        direct = server.post("classify", content=content)
        answer = front.request(method, "/predictions/classify", content=content)
        assert (answer.status_code, answer.json()) == (direct.status_code, direct.json())
    assert front.request("GET", "/models").status_code == 404


def test_the_gateways_key_is_private_and_outlasts_the_servers(server, front):
    assert stat.S_IMODE(Path(".acclimate/gateway/key").stat().st_mode) == 0o600
    old, keys = server.key, json.loads((server.folder / "key_file.json").read_bytes())
    renewal = f"http://127.0.0.1:{server.port + 1}/token?type=inference"
    httpx.get(renewal, headers={"Authorization": f"Bearer {keys['API']['key']}"}, trust_env=False)
    assert server.key != old
    assert front.request("POST", "/predictions/classify", content=picture("red")).json()["label"] == "red"
    # A second gateway, in front of a port on which this workspace has never served.
    with stand_in(lambda _: (200, JSON, b"{}")) as other:
        with gateway(server.workspace, httpx.URL(other.url).port) as second:
            answer = second.request("POST", "/predictions/classify", content=picture("red"))
        assert second.key == front.key and not other.asked
    assert answer.status_code == 503 and "acclimate serve" in answer.json()["error"]


def test_the_gateway_refuses_a_short_key(front, monkeypatch):
    monkeypatch.setenv("ACCLIMATE_KEY", "short")
    with pytest.raises(InputError, match="at least 16"):
        acclimate("gateway", "--port", httpx.URL(front.url).port)


def test_health_and_setup_name_the_served_model(front):
    basic = {"Authorization": f"Basic {encoded(f'any:{front.key}'.encode())}"}
    assert front.request("GET", "/health", basic).json() == {"status": "UP", "model_version": "tiny-1"}
    assert front.request("POST", "/setup", basic, json={}).json()["model_version"] == "tiny-1"
    assert front.request("POST", "/webhook", {}, json={"action": "ANNOTATION_CREATED"}).status_code == 200


def predict(front, *addresses):
    tasks = [{"id": number, "data": {"url": address}} for number, address in enumerate(addresses)]
    return front.request("POST", "/predict", json={"tasks": tasks, "label_config": CONFIG}).json()["results"]


def test_predictions_use_the_projects_names_and_keep_their_slots(front):
    files = [picture("red"), b"no image", picture("grey"), picture("lime"), picture("blue")]
    red, unreadable, grey, no_such_choice, blue, no_address = predict(
        front, *(f"data:image/png;base64,{encoded(file)}" for file in files), None
    )
    assert unreadable == no_such_choice == no_address == []
    assert red == {
        "model_version": "tiny-1",
        "score": pytest.approx(1 / (1 + 2 * np.exp(-10))),
        "result": [
            {"from_name": "colour", "to_name": "photo", "type": "choices", "value": {"choices": ["Red"]}}
        ],
    }
    assert [one["result"][0]["value"]["choices"] for one in (grey, blue)] == [["unknown"], ["blue"]]
    assert grey["score"] == pytest.approx(2 / 3)  # Its certainty; its top probability is 1/3.


@pytest.mark.parametrize("body", [b"{", b'{"tasks": []}', b'{"tasks": [], "label_config": "<View/>"}'])
def test_an_unusable_request_for_predictions(front, body):
    answer = front.request("POST", "/predict", content=body)
    assert answer.status_code == 400 and answer.json()["error"]


def test_the_token_goes_to_the_configured_hosts_files_only(front, studio, elsewhere):
    front.request("POST", "/setup", json={"hostname": elsewhere.url, "access_token": "from-setup"})
    own = ["/data/upload/1/a.png", "/data/local-files/?d=b.png", f"{studio.url}/data/upload/1/c.png"]
    for address in own:  # One at a time, so that each meets an expired access token.
        assert predict(front, address)[0]["result"][0]["value"]["choices"] == ["blue"]
    other = elsewhere.url.removeprefix("http://")
    foreign = [f"http://{other}/data/a.png", f"//{other}/data/a.png", f"{studio.url}@{other}/data/a.png"]
    not_files = ["/api/projects", "/data/../api/projects", "/data/%2e%2e/api/projects"]
    assert predict(front, *foreign, *not_files, "/data/moved.png") == [[]] * 7
    assert not elsewhere.asked
    paths = {address.removeprefix(studio.url) for address in own}
    assert {asked.path for asked in studio.asked} == {*paths, "/data/moved.png", "/api/token/refresh/"}
    log = front.log.read_text()
    assert "gets no prediction" in log
    assert not any(secret in log for secret in (PERSONAL_TOKEN, "access-", "from-setup", front.key))


def test_a_class_name_stays_text_in_the_labeling_interface():
    config, name = LabelConfig(), '"/><Image name="x" value="$image'
    assert config.add([name, "猫"]) and not LabelConfig(config.xml()).add([name, "猫"])
    assert config.xml().count("<Image") == config.xml().count("$") == 1

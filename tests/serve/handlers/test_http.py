"""Two real servers from one workspace: an image model with auth, then a feature model without."""

import base64
import json
import re
import shutil
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import httpx
import jsonschema
import numpy as np
import psutil
import pytest

from adapt.workspace import layout
from serve.handlers import openapi
from serve.handlers.schemas import MAX_ID_LENGTH, MAX_ITEMS
from serve.inference.drift import Reference
from tests.helpers.servers import assert_stops_cleanly, serving, write_candidate
from tests.helpers.tiny_model import THRESHOLD, picture

pytestmark = pytest.mark.slow

RED = picture("red")
POOL = np.float32([[1, 0, 0], [0, 1, 0]] * 50)


def encoded(data):
    return base64.b64encode(data).decode()


def printed(score):
    return float(np.format_float_scientific(np.float32(score), unique=True))


def metrics(server):
    """Each series' value, under its name and its labels but the host."""
    page = httpx.get(f"http://127.0.0.1:{server.port + 2}/metrics", trust_env=False, verify=False).text
    lines = (line.rsplit(" ", 1) for line in page.splitlines() if line.startswith("acclimate"))
    return Counter({re.sub(r'Hostname="[^"]*",', "", name): float(value) for name, value in lines})


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    workspace = write_candidate(tmp_path_factory.mktemp("serving") / "my wörk [1]", version="pictures")
    # Settings left by another TorchServe, and a locale that cannot spell the workspace's name.
    inherited = {"TS_DISABLE_TOKEN_AUTHORIZATION": "true", "TS_CONFIG_FILE": "gone", "LC_ALL": "C"}
    with serving(workspace, "--device", "cpu", env=inherited) as server:
        yield server


@pytest.fixture(scope="module")
def features(images):
    write_candidate(images.workspace, "features", version="vectors", pool=Reference.of(POOL))
    long_temp = images.workspace / ("t" * 120)
    long_temp.mkdir()
    with serving(images.workspace, "--no-auth", env={"TMPDIR": str(long_temp)}) as server:
        yield server


def test_says_what_runs_and_where_its_files_are(images):
    assert f"Ready at {images.url}: model pictures on CPUExecutionProvider" in images.output
    for name in ("key_file.json", "torchserve.log"):
        assert str(images.folder / name) in images.output
        assert (images.folder / name).is_file()


def test_the_slots_are_locked_against_the_cleaning_of_temporary_files(images):
    scratch = (images.folder / "store").resolve().parent
    assert subprocess.run(["flock", "--shared", "--nonblock", scratch, "true"]).returncode == 1


def test_the_curl_line_works_as_printed(images, features, tmp_path):
    for server, version in ((images, "pictures"), (features, "vectors")):
        answer = subprocess.check_output(server.curl_line, shell=True, cwd=tmp_path)
        assert json.loads(answer)["model_version"] == version


def test_classify_gives_the_answers_of_the_model_file(images, image_model):
    for data in (RED, picture("grey"), picture((200, 180, 20), "JPEG")):
        (expected,) = image_model.predict([image_model.image_input(data)])
        reply = images.post("classify", content=data)
        assert reply.headers["content-type"] == "application/json"
        ranked = sorted(
            zip(("blue", "green", "red"), expected.probabilities, strict=True), key=lambda x: -x[1]
        )
        assert reply.json() == {
            "label": expected.label,
            "unknown": expected.unknown,
            "certainty": printed(expected.certainty),
            "review": expected.review,
            "known_score": printed(expected.known_score),
            "threshold": THRESHOLD,
            "criteria": {
                name: printed(getattr(expected, name)) for name in ("entropy", "consistency", "confidence")
            },
            "top": [{"label": label, "probability": printed(probability)} for label, probability in ranked],
            "model_version": "pictures",
        }


@pytest.mark.parametrize(
    "request_",
    [
        {"content": RED, "headers": {"Content-Type": "image/png"}},
        {"content": RED, "headers": {"Content-Type": "application/json"}},
        {"content": RED, "headers": {"Content-Type": "text/plain"}},
        {"content": picture("red", "BMP", (2000, 1500))},
        {"files": {"data": ("my phöto (1).png", RED, "image/png")}},
        {"files": {"content-type": RED}},
        {"json": {"image": f"data:image/png;base64,{encoded(RED)}"}},
        {"content": json.dumps({"image": encoded(RED)})},
    ],
    ids=["raw", "called JSON", "called text", "9 MB", "multipart", "odd field", "JSON", "untyped JSON"],
)
def test_every_form_of_body(images, request_):
    assert images.post("classify", **request_).json()["label"] == "red"


@pytest.mark.parametrize(
    ("route", "request_", "status", "message"),
    [
        ("classify", {}, 400, "no body"),
        ("classify", {"content": "not an image"}, 400, "not an image"),
        ("classify", {"content": RED[:48]}, 400, "cut short"),
        ("classify", {"json": {"features": [1, 2, 3]}}, 400, "takes images"),
        ("classify", {"files": {"a": RED, "b": RED}}, 400, "send one file"),
        ("classify", {"data": {"image": encoded(RED)}}, 415, "Content-Type: application/json"),
        ("query", {"content": RED}, 400, '"items"'),
        ("query", {"json": {"items": [{}] * (MAX_ITEMS + 1)}}, 413, "split"),
    ],
)
def test_a_bad_request_is_told_how_to_mend_it(images, route, request_, status, message):
    reply = images.post(route, **request_)
    assert reply.status_code == status
    assert message in reply.json()["error"]


def test_bad_requests_do_not_fail_those_batched_with_them(images):
    colours = ["red", "lime", None, "blue"] * 12
    with ThreadPoolExecutor(16) as pool:
        replies = list(
            pool.map(lambda one: images.post("classify", content=picture(one) if one else "?"), colours)
        )
    assert [reply.status_code for reply in replies] == [200, 200, 400, 200] * 12
    assert [reply.json().get("label") for reply in replies] == ["red", "green", None, "blue"] * 12


def test_query_scores_every_item_and_selects_no_picture_twice(images):
    files = {
        "sure": RED,
        "torn": picture("yellow"),
        "broken": b"?",
        "puzzling": picture("grey"),
        "puzzling again": picture("grey", "BMP"),
    }
    items = [{"id": id, "image": encoded(data)} for id, data in files.items()]
    answer = images.post("query", json={"items": items, "select": 99}).json()
    assert [item["id"] for item in answer["items"]] == list(files)
    assert answer["items"][1] == {
        "id": "torn",
        "review": True,
        "query_score": pytest.approx(0.5, abs=1e-3),
        "label": None,
        "unknown": True,
        "certainty": pytest.approx(0.5, abs=1e-3),
        "known_score": pytest.approx(0.5, abs=1e-3),
    }
    assert set(answer["items"][2]) == {"id", "error"}
    assert answer["selected"] == ["puzzling", "torn", "sure"]
    assert answer["model_version"] == "pictures"


def test_features_that_are_not_finite_fail_alone(features):
    vectors = [[0, 1, 0], [float("nan"), 0, 0], [1e38, 0, 0]]
    body = json.dumps({"items": [{"id": id, "features": vector} for id, vector in enumerate(vectors)]})
    answer = features.post("query", content=body).json(parse_constant=pytest.fail)
    assert ["error" in item for item in answer["items"]] == [False, True, True]
    assert answer["selected"] == [0]
    statuses = [
        features.post("classify", content=json.dumps({"features": one})).status_code for one in vectors
    ]
    assert statuses == [200, 400, 400]


def test_the_largest_query_is_answered_and_a_larger_answer_kills_no_worker(features):
    vectors = np.random.default_rng(0).random((MAX_ITEMS, 3)).tolist()

    def query(filler):
        items = [
            {"id": str(row).ljust(MAX_ID_LENGTH, filler), "features": one} for row, one in enumerate(vectors)
        ]
        return features.post("query", json={"items": items})

    processes = psutil.Process(features.process.pid).children(recursive=True)
    refused = query("🐈")
    assert refused.status_code == 413 and "shorter ids" in refused.json()["error"]
    assert len(query("x").json()["items"]) == MAX_ITEMS
    assert all(process.is_running() for process in processes)


def test_the_openapi_file_is_current():
    file = Path(__file__).parents[3] / "docs/openapi.json"
    assert json.loads(file.read_bytes()) == openapi.document(), (
        "python -m serve.handlers.openapi > docs/openapi.json"
    )


@pytest.mark.parametrize(
    ("route", "body", "headers", "status"),
    [
        ("classify", {"image": encoded(RED)}, {}, 200),
        ("classify", {"image": encoded(picture("grey"))}, {}, 200),
        ("classify", {"features": [1.5]}, {}, 400),
        ("classify", {"image": encoded(RED)}, {"Authorization": "Bearer wrong"}, 400),
        ("query", {"items": [{"id": 1, "image": encoded(RED)}, {"id": "b", "image": ""}]}, {}, 200),
        ("query", {"items": [{"id": "a", "image": encoded(RED)}], "embeddings": True, "select": 0}, {}, 200),
    ],
)
def test_real_exchanges_fit_the_openapi_file(images, route, body, headers, status):
    document = openapi.document()
    operation = document["paths"][f"/predictions/{route}"]["post"]
    reply = images.post(route, headers, json=body)
    assert reply.status_code == status
    for value, part in (
        (body, operation["requestBody"]),
        (reply.json(), operation["responses"][str(status)]),
    ):
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        validator = jsonschema.Draft202012Validator(schema)
        validator.validate(value)
        assert not validator.is_valid(dict.fromkeys(value, ()))


def test_metrics_count_requests_errors_and_unknowns_and_show_drift(features):
    def series(kind, route, status, more=""):
        return f'acclimate_request_seconds_{kind}{{route="{route}",status="{status}",{more}}}'

    def after(bodies, route="classify"):
        """Metrics trail the answers, but keep their order. So a refusal of its own kind goes last."""
        mark = series("count", route, 415)
        marks = metrics(features)[mark]
        for body in bodies:
            features.post(route, json=body)
        features.post(route, data={"a": "form"})
        features.wait_for(lambda: metrics(features)[mark] > marks)
        return metrics(features)

    before = after([])
    like_the_pool = after([{"features": one} for one in POOL[:20].tolist()] + [{}] * 3)
    unlike = after([{"features": [0, 1, 1]}] * 60)

    grown = unlike - before
    assert grown[series("count", "classify", 200)] == grown["acclimate_classified_total{}"] == 80
    assert grown[series("bucket", "classify", 200, 'le="+Inf",')] == 80
    assert grown[series("sum", "classify", 200)] > 0
    assert grown[series("count", "classify", 400)] == 3
    assert grown["acclimate_unknown_total{}"] == 60
    assert like_the_pool["acclimate_drift{}"] < 0.01 and unlike["acclimate_drift{}"] > 0.05
    assert after([], "query")[series("count", "query", 200)] > 0


def test_a_key_is_needed_and_lasts(images):
    reply = images.post("classify", content=RED, headers={"Authorization": "Bearer wrong"})
    assert (reply.status_code, reply.json()["type"]) == (400, "InvalidKeyException")
    expiry = json.loads((images.folder / "key_file.json").read_text())["inference"]["expiration time"]
    assert datetime.fromisoformat(expiry).year > datetime.now(UTC).year + 10


def test_git_sees_no_key_or_log(images):
    subprocess.run(["git", "init", "--quiet"], cwd=images.workspace, check=True)
    untracked = subprocess.check_output(["git", "status", "--porcelain"], cwd=images.workspace, text=True)
    assert "model_store" in untracked and ".acclimate" not in untracked


def test_listens_on_loopback_only(images):
    processes = psutil.Process(images.process.pid).children(recursive=True)
    listening = [
        one.laddr for process in processes for one in process.net_connections() if one.status == "LISTEN"
    ]
    assert {images.port, images.port + 1, images.port + 2} <= {address.port for address in listening}
    assert {address.ip.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}


def test_a_later_run_touches_nothing_live(images, features):
    shutil.rmtree(images.workspace / layout.CANDIDATE)
    assert images.post("classify", content=RED).json()["model_version"] == "pictures"
    assert features.post("classify", json={"features": [0, 0, 1]}).json()["model_version"] == "vectors"
    assert {one.name for one in (images.workspace / layout.RELEASES).iterdir()} == {"pictures", "vectors"}


def test_each_server_stops_by_itself_and_leaves_nothing_behind(images, features):
    """Last in this module, since it stops the shared servers."""
    assert_stops_cleanly(features, signal.SIGTERM)
    assert images.post("classify", content=RED).json()["label"] == "red"
    assert_stops_cleanly(images, signal.SIGINT)
    assert not (images.folder / "key_file.json").exists()

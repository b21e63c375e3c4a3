"""Bounded runs against one real server. ACCLIMATE_SOAK=1 gives their full size, and -s their figures."""

import base64
import http.client
import io
import json
import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from adapt.benchmark.serving.load import Served, agreement, measure, send
from serve.handlers.schemas import MAX_JSON_PARTS, MAX_REQUEST_BYTES
from serve.inference.drift import Reference
from serve.inference.images import FORMATS
from serve.server.tuning import QUEUE_LENGTH, worker_settings
from tests.helpers.requests import anything, item, text
from tests.helpers.servers import PATIENCE_SECONDS, serving, write_candidate
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.slow

FULL = os.environ.get("ACCLIMATE_SOAK") == "1"
REQUESTS = 10_000 if FULL else 1000
MEGABYTE = 10**6

seeded = settings(max_examples=1000 if FULL else 60)

RED = picture("red")
BAD = [
    b"",
    b"not an image",
    RED[:48],
    b"P6 20000 20000 255 ",
    b'{"image": "no base64!"}',
    b'{"features": [1, 2, 3]}',
    b'{"image": ',
    b"[" * 5000,
    b"[" * (MAX_JSON_PARTS + 1),
]


def noise(seed, format="JPEG", side=48):
    rng, file = np.random.default_rng(seed), io.BytesIO()
    Image.fromarray((rng.random((side, side, 3)) * rng.integers(1, 256, 3)).astype(np.uint8)).save(
        file, format
    )
    return file.getvalue()


FILES = [noise(0, format, 16) for format in FORMATS]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    workspace = write_candidate(tmp_path_factory.mktemp("soak"), pool=Reference.of(np.eye(3, dtype="f")))
    with serving(workspace, "--no-auth", "--device", "cpu") as running:
        yield running


@pytest.fixture
def workers(server):
    """By route. None may die during the test."""
    found = {
        route: process
        for process in psutil.Process(server.process.pid).children(recursive=True)
        for route in ("classify", "query")
        if "--sock-name" in process.cmdline() and route in Path(process.cwd()).name
    }
    assert len(found) == 2
    yield found
    assert all(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in found.values())


@contextmanager
def held(worker):
    """As busy as a worker can be, for just as long as the block takes."""
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def test_32_clients_get_their_own_answers_and_memory_does_not_grow(server, workers):
    url, good = f"{server.url}/predictions/classify", [noise(seed) for seed in range(97)]
    alone = dict(zip(good, send(url, good, clients=1), strict=True))
    assert len({reply.body for reply in alone.values()}) == len(good)
    bodies = [good[row % len(good)] if row % 10 else BAD[row // 10 % len(BAD)] for row in range(REQUESTS)]
    send(url, bodies[:500], clients=32)
    processes = (workers["classify"], workers["classify"].parent())
    before = np.array([process.memory_info().rss for process in processes])

    replies = send(url, bodies, clients=32)

    worker_growth, jvm_growth = [process.memory_info().rss for process in processes] - before
    print(f"The worker grew by {worker_growth / MEGABYTE:.1f} MB, the JVM by {jvm_growth / MEGABYTE:.1f} MB")
    assert worker_growth < 8 * MEGABYTE
    for body, reply in zip(bodies, replies, strict=True):
        answer = json.loads(reply.body)
        if body in alone:
            expected = json.loads(alone[body].body)
            assert (reply.status, answer["label"]) == (200, expected["label"])
            assert scores(answer) == pytest.approx(scores(expected), abs=1e-6)
        else:
            assert 400 <= reply.status < 500 and answer["error"]


def scores(answer):
    by_class = {one["label"]: one["probability"] for one in answer["top"]}
    return {"known_score": answer["known_score"]} | answer["criteria"] | by_class


def test_a_500_image_query_leaves_classify_answering(server, workers):
    images = [base64.b64encode(noise(seed, side=400 if FULL else 48)).decode() for seed in range(500)]
    items = [{"id": row, "image": image} for row, image in enumerate(images)]
    with ThreadPoolExecutor() as pool:
        with held(workers["query"]):
            query = pool.submit(server.post, "query", json={"items": items})
            replies = [server.post("classify", content=RED) for _ in range(10)]
            assert not query.done()
        while not query.done():
            replies.append(server.post("classify", content=RED))
    print(f"{len(replies)} answers meanwhile, the slowest in {max(one.elapsed for one in replies)}")
    assert {reply.json()["label"] for reply in replies} == {"red"}
    assert sum("query_score" in one for one in query.result().json()["items"]) == 500


def status_of(server, route, body, headers=None):
    """httpx would copy a large body again and again."""
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, PATIENCE_SECONDS)) as connection:
        connection.request("POST", f"/predictions/{route}", body, headers or {})
        return connection.getresponse().status


def overload(server, workers, route, body, count, fewest_refusals):
    """The statuses. The refusals must come while the worker is held, so they wait for no work."""
    with ThreadPoolExecutor(count) as pool, held(workers[route]):
        sent = [pool.submit(status_of, server, route, body) for _ in range(count)]
        early = [one.result() for one in islice(as_completed(sent, PATIENCE_SECONDS), fewest_refusals)]
    assert min(early) >= 500
    assert server.post("classify", content=RED).json()["label"] == "red"
    assert server.post("query", json={"items": []}).json()["items"] == []
    return [one.result() for one in sent]


def test_a_full_queue_refuses_at_once_and_recovers(server, workers):
    room = QUEUE_LENGTH + worker_settings("classify", "cpu")["batchSize"]
    statuses = overload(server, workers, "classify", RED, room + 30, 30)
    print(f"{statuses.count(503)} of {len(statuses)} refused")
    assert set(statuses) == {200, 503} and statuses.count(200) >= QUEUE_LENGTH


@pytest.mark.skipif(not FULL, reason="takes several gigabytes")
def test_large_requests_fill_only_the_queues_memory(server, workers):
    jvm = workers["classify"].parent()
    statuses = overload(server, workers, "query", b'{"items": []}'.ljust(MAX_REQUEST_BYTES // 2), 20, 4)
    print(f"{statuses.count(507)} of 20 refused; the JVM holds {jvm.memory_info().rss / MEGABYTE:.0f} MB")
    assert set(statuses) == {200, 507}
    assert jvm.memory_info().rss < 4500 * MEGABYTE


def test_too_large_a_request_is_refused_before_its_body_is_sent(server):
    assert status_of(server, "query", None, {"Content-Length": str(MAX_REQUEST_BYTES + 1)}) == 413


def test_the_benchmark_measures_a_server(server):
    photos = [noise(seed) for seed in range(3)]
    figures, lone, loaded = measure(
        Served(f"{server.url}/predictions/classify", psutil.Process(server.process.pid), 1), photos, 0.3
    )
    assert 0 < figures.loaded.p50_ms <= figures.loaded.p99_ms
    assert agreement(lone, loaded, len(photos))[1:] == (0, pytest.approx(0, abs=1e-6))


def assert_answered(server, route, body):
    (reply,) = send(f"{server.url}/predictions/{route}", [body], clients=1)
    assert reply.status in (200, 400, 413), reply
    assert json.loads(reply.body, parse_constant=pytest.fail) and b"server failed" not in reply.body


@pytest.mark.usefixtures("workers")
class TestNoBodyGivesA5xxOrKillsAWorker:
    @seeded
    @given(body=st.binary(max_size=40) | item.map(lambda value: json.dumps(value).encode()))
    def test_classify(self, server, body):
        assert_answered(server, "classify", body)

    @seeded
    @given(
        query=st.fixed_dictionaries(
            {"items": st.lists(item, max_size=5)},
            optional={"select": st.integers() | anything, "embeddings": st.booleans() | anything},
        )
        | st.dictionaries(text | st.just("items"), anything)
    )
    def test_query(self, server, query):
        assert_answered(server, "query", json.dumps(query).encode())

    @seeded
    @given(
        file=st.sampled_from(FILES),
        patches=st.lists(st.tuples(st.integers(0, 600), st.binary(min_size=1, max_size=4)), max_size=3),
        length=st.none() | st.integers(0, 600),
    )
    def test_damaged_images(self, server, file, patches, length):
        damaged = bytearray(file)
        for position, patch in patches:
            damaged[position : position + len(patch)] = patch
        assert_answered(server, "classify", bytes(damaged[:length]))

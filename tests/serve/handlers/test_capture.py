import base64
import hashlib
import json
import shutil
import threading

import pytest

from serve.handlers import capture
from serve.handlers.capture import Capture
from serve.handlers.schemas import Classification, Criteria
from serve.utils.captures import captured_images
from tests.helpers.tiny_model import picture

CRITERIA = Criteria(entropy=0, consistency=0, confidence=1)
ANSWER = Classification(
    label="red", unknown=False, known_score=1, threshold=0, criteria=CRITERIA, top=[], model_version="v"
)
IMAGES = [picture((number, 0, 0)) for number in range(40)]


def kept(folder):
    return [path.read_bytes() for path in captured_images(folder)]


def test_two_workers_keep_the_lowest_hashes_and_the_highest_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "MAX_IMAGES", 5)
    workers = Capture(tmp_path), Capture(tmp_path)
    for number, image in enumerate(IMAGES * 2):
        body = json.dumps({"image": base64.b64encode(image).decode()}).encode() if number % 3 else image
        workers[number // 30 % 2].offer(body, ANSWER, number % 40 / 40)
        workers[number // 30 % 2].wait()
    assert kept(tmp_path / "random") == sorted(IMAGES, key=lambda one: hashlib.sha256(one).digest())[:5]
    assert kept(tmp_path / "informative") == IMAGES[:-6:-1]
    assert [json.loads(path.read_bytes())["label"] for path in tmp_path.glob("*/*.json")] == ["red"] * 10


def test_the_bytes_are_bounded_too(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "MAX_BYTES", 300)
    worker = Capture(tmp_path)
    for image in IMAGES[:10]:
        worker.offer(image, ANSWER, 0.5)
    worker.wait()
    assert 200 < sum(map(len, kept(tmp_path / "random"))) <= 300


@pytest.mark.parametrize("fault", ["full", "stuck"])
def test_a_full_or_stuck_disk_holds_no_request_up_and_capture_goes_on(tmp_path, monkeypatch, fault):
    worker, released, usage = Capture(tmp_path), threading.Event(), shutil.disk_usage(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(
            shutil, "disk_usage", lambda _: (fault == "full" or released.wait()) and usage._replace(free=0)
        )
        for image in IMAGES:
            worker.offer(image, ANSWER, 0.5)
        released.set()
        worker.wait()
    assert not kept(tmp_path / "random")
    worker.offer(IMAGES[0], ANSWER, 0.5)
    worker.wait()
    assert kept(tmp_path / "random") == IMAGES[:1]

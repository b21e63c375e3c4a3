"""The serving benchmark, with a tiny backbone. Nothing here depends on how fast it runs."""

import json
import os
import re

import pytest

from adapt.benchmark.serving import photos
from adapt.benchmark.serving.bare import median_gap_ms
from adapt.benchmark.serving.load import Agreement, Figures, Reply, Speed, agreement
from adapt.benchmark.serving.page import Ours, Results, Setting, page
from adapt.benchmark.serving.servers import Tuning
from serve.errors import InputError
from tests.helpers.backbones import timm_folder
from tests.helpers.servers import acclimate, free_port
from tests.helpers.tiny_model import picture


def figures(lone_ms, images_a_second):
    return Figures(Speed(1000 / lone_ms, lone_ms, lone_ms), Speed(images_a_second, 1, 1), 1, 1)


@pytest.mark.slow
@pytest.mark.skipif(os.environ.get("ACCLIMATE_SOAK") != "1", reason="exports a model and starts two servers")
def test_measures_real_servers_and_writes_its_page(tmp_path):
    timm_folder(tmp_path / "tiny", ["a", "b", "c"])
    options = ["--backbone", tmp_path / "tiny", "--seconds", 0.2, "--port", free_port(), "--no-stock"]
    acclimate("benchmark", "serving", *options, "--output", tmp_path / "out")
    written = (tmp_path / "out/serving.md").read_text(encoding="utf-8")
    for name in ("Acclimate, int8", "Bare session, int8", "Acclimate, fp32", "Bare session, fp32"):
        assert re.search(rf"^\| {name} (\| \d+(\.\d)? ){{8}}\|$", written, re.MULTILINE)
    assert re.search(r"Labels that differ in a batch (\| 0 of \d+ ){2}", written)
    assert "best of stock | not run | not run" in written
    assert str(tmp_path) not in written


def test_the_summary_compares_with_the_best_of_stock():
    stock = {Tuning(1, 2, 1): figures(90, 10), Tuning(2, 1, 8): figures(150, 20)}
    results = Results(
        "net", {"int8": Ours(figures(27, 90), figures(20, 100), 0.9, 4, Agreement(50, 0, 2e-7))}, stock, {}
    )
    written = page(Setting("command", 8, [b"photo"], 3, photos.PhonePhoto(3, 30, 100, 150)), [results])
    for cells in ("stock | 4.50×", "load | 90%", "decoding | 4.0 ms", "resize | 150 | 20%"):
        assert cells in written


def test_the_lone_requests_gap_is_found_on_a_core_that_slows_down():
    def timer(extra):
        return lambda turn: [next(inference) + extra for _ in turn]

    inference = iter([0.02] * 10 + [0.05] * 22)
    assert median_gap_ms(timer(0.004), timer(0), [[b"photo"] * 4] * 4) == pytest.approx(4)


def test_an_answer_under_load_is_compared_with_the_same_images_lone_one():
    def reply(label, score):
        criteria = dict.fromkeys(("entropy", "consistency", "confidence"), 0)
        answer = {
            "label": label,
            "unknown": False,
            "known_score": score,
            "threshold": 0,
            "criteria": criteria,
        }
        return Reply(200, json.dumps(answer | {"top": [], "model_version": ""}).encode(), 0)

    lone = [reply("a", 0.5), reply("b", 0.75)]
    loaded = [*lone, reply("never sent alone", 0), reply("a", 0.625), reply("c", 0.75)]
    assert agreement(lone, loaded, photos=3) == (4, 1, 0.125)


def test_a_folder_of_too_few_or_unreadable_images_is_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(picture("red"))
    with pytest.raises(InputError, match="fewer than two"):
        photos.choose(tmp_path)
    (tmp_path / "b.png").write_bytes(picture("red")[:48])
    with pytest.raises(InputError, match=r"b\.png.*cut short"):
        photos.choose(tmp_path)

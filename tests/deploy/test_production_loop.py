"""Serve, capture, add, answer, rebuild and deploy, against a real TorchServe and a real DVC."""

import contextlib
import re
from importlib.resources import files

import httpx
import numpy as np
import pytest
from PIL import Image

import acclimate
from adapt.workspace import layout
from serve.inference.drift import ALARM
from serve.utils.captures import captured_images
from tests.helpers import servers
from tests.helpers.backbones import CLASSES, transformer_folder
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow


def shifted_traffic(folder, per_class, seed):
    """Another camera, which is mounted sideways and inverts the colours."""
    photos = write_pictures(folder, CLASSES, per_class, seed=seed)
    for photo in photos:
        Image.fromarray(255 - np.rot90(np.asarray(Image.open(photo)))).save(photo)
    return list(np.random.default_rng(seed).permutation(photos))


def accuracy(server, photos):
    answers = [server.post("classify", content=photo.read_bytes()).json() for photo in photos]
    assert not any(answer["review"] for answer in answers)
    return np.mean(
        [answer["label"] == photo.parent.name for answer, photo in zip(answers, photos, strict=True)]
    )


def metrics(server):
    return httpx.get(f"http://127.0.0.1:{server.port + 2}/metrics", trust_env=False).text


def drift(server):
    found = re.search(r"^acclimate_drift\S* (\S+)", metrics(server), re.MULTILINE)
    return float(found[1]) if found else 0


def test_the_next_model_does_better_on_the_shifted_traffic(tmp_path):
    write_pictures(tmp_path / "source", CLASSES, 10)
    write_pictures(tmp_path / "pool", CLASSES, 30, shifted=True)
    traffic, later = shifted_traffic(tmp_path / "traffic", 30, 1), shifted_traffic(tmp_path / "later", 10, 2)
    data = ["--source", tmp_path / "source", "--target", tmp_path / "pool", "--budget=30", "--rounds=1"]
    project = init(
        tmp_path / "work", *data, "--backbone", transformer_folder(tmp_path / "network"), "--closed-set"
    )
    project.build(stop="package")
    with servers.serving(project.root, "--capture") as server, contextlib.chdir(project.root):
        before = accuracy(server, traffic)
        server.wait_for(lambda: drift(server) > ALARM)
        rules = (files("serve.server") / "alerts.yml").read_text()
        assert all(name in metrics(server) for name in re.findall(r"acclimate_\w+|ts_\w+", rules))
        server.wait_for(lambda: len(captured_images(layout.CAPTURE / "informative")) == len(traffic))

        next(layout.CAPTURE.glob("random/*.json")).write_text("")  # As a power cut may leave it.
        servers.acclimate("add", "--captured")
        assert len(project.rows(layout.CAPTURED / "served.csv")) == len(traffic)
        assert "captured" not in project.shell("git", "status", "--short")
        truth = {photo.read_bytes(): photo.parent.name for photo in (*traffic, *tmp_path.glob("pool/*/*"))}
        learner = acclimate.Learner.open(".")
        files_of = {
            name: (project.root if name.startswith("captured") else tmp_path) / name for name in learner.ids
        }
        learner.teach({name: truth[files_of[name].read_bytes()] for name in learner.query()})
        project.repro()
        servers.acclimate("deploy")
        assert before < 0.7 and accuracy(server, later) > 0.9

"""Label Studio's rules, against the gateway's own server. tests/label_studio has the real client."""

import asyncio
import json

import httpx
import pytest
from aiohttp.test_utils import TestClient, TestServer

from serve.errors import InputError
from serve.gateway import app
from serve.gateway.clients import StudioAuth
from serve.gateway.label_config import LabelConfig
from serve.gateway.ml_backend import Studio
from serve.gateway.upstream import Unavailable
from tests.helpers.http_stub import stand_in

QUALITY = '<Choices name="quality" toName="a"><Choice value="sharp"/><Choice value="unknown"/></Choices>'
ANIMAL = '<Choices name="animal" toName="a"><Choice value="Cat"/><Choice value="Dog"/></Choices>'


def interface(*lists):
    return f'<View><Image name="a" value="$a"/><Image name="b" value="$b"/>{"".join(lists)}</View>'


class Model:
    """In TorchServe's place. It calls the image `data:NAME` by that name, once it is `ready`."""

    def __init__(self):
        self.client, self.ready = httpx.AsyncClient(), asyncio.Event()
        self.ready.set()

    async def model_version(self):
        return "served-1"

    async def predict(self, route, body, content_type):
        await self.ready.wait()
        if (name := json.loads(body)["image"].removeprefix("data:")) == "down":
            raise Unavailable("down")
        said = {
            "label": name,
            "unknown": False,
            "top": [{"label": name, "probability": 0.8}],
            "criteria": dict.fromkeys(("entropy", "consistency", "confidence"), 0.5),
            "model_version": "served-1",
        }
        return httpx.Response(200, json=said | dict.fromkeys(("known_score", "threshold", "certainty"), 0.5))


def talk(conversation, studio=None):
    async def run():
        model = Model()
        server = TestServer(app.make_app("key", model, studio))
        async with TestClient(server, headers={"Authorization": "Bearer key"}) as client:
            return await conversation(client, model)

    return asyncio.run(run())


def post(path, body, studio=None):
    async def conversation(client, _):
        return await (await client.post(path, json=body)).json()

    return talk(conversation, studio)


def request(*data, config=ANIMAL):
    return {"tasks": [{"data": one} for one in data], "label_config": interface(config), "project": "7.123"}


def test_a_long_request_hears_from_the_gateway_while_it_waits(monkeypatch):
    monkeypatch.setattr(app, "KEEP_ALIVE_SECONDS", 0.01)

    async def conversation(client, model):
        model.ready.clear()
        async with asyncio.timeout(60):
            answer = await client.post("/predict", json=request({"a": "data:cat"}, {"a": "data:down"}))
            start = await answer.content.readexactly(3)
        model.ready.set()
        return json.loads(start + await answer.content.read())["results"]

    cat, lost = talk(conversation)
    assert (cat["result"][0]["value"], lost) == ({"choices": ["Cat"]}, [])


@pytest.mark.parametrize(
    ("selected", "expected"), [("My model", "My model"), ("acclimate", "acclimate"), ("theirs", "acclimate")]
)
def test_predictions_carry_the_version_that_the_project_shows(selected, expected):
    def answer(asked):
        assert asked.path.startswith("/api/projects/7/")
        body = (
            {"live": [{"title": "My model"}]}
            if "model-versions" in asked.path
            else {"model_version": selected}
        )
        return 200, {}, json.dumps(body).encode()

    with stand_in(answer) as host:
        studio = Studio(url := httpx.URL(f"{host.url}/"), StudioAuth(url, "token"))
        (prediction,) = post("/predict", request({"a": "data:cat"}), studio)["results"]
        assert (prediction["model_version"], prediction["score"]) == (expected, 0.5)
        assert post("/setup", {"project": "7.123"}, studio)["model_version"] == expected
        assert "project" in post("/setup", {"project": "../users"}, studio)["error"]


@pytest.mark.parametrize(("image", "expected"), [("a", "Cat"), ("b", "Dog")])
def test_the_class_goes_to_the_tag_that_lists_the_classes(image, expected):
    config = QUALITY + ANIMAL.replace('toName="a"', f'toName="{image}"')
    (prediction,) = post("/predict", request({"a": "data:cat", "b": "data:dog"}, config=config))["results"]
    assert prediction["result"] == [
        {"from_name": "animal", "to_name": image, "type": "choices", "value": {"choices": [expected]}}
    ]


def test_tags_that_could_each_hold_the_class_are_named():
    with pytest.raises(InputError, match="'quality' and 'animal'"):
        LabelConfig(interface(QUALITY, ANIMAL), ["mug", "unknown"])
    assert LabelConfig(interface(QUALITY, ANIMAL.replace("animal", "label")), ["mug"]).tag == "label"


def test_an_audit_question_gets_no_guess():
    tasks = [{"a": "data:cat", "acclimate_id": "1.png", "kind": kind} for kind in ("audit", "query")]
    assert list(map(bool, post("/predict", request(*tasks))["results"])) == [False, True]

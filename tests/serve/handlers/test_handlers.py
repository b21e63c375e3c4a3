"""The handlers with TorchServe's own context, where a batch's make-up can be chosen."""

import json

import numpy as np
import pytest
from ts.context import Context, RequestProcessor

from serve.errors import InputError
from serve.handlers import classify, query
from serve.handlers.base import Handler
from serve.handlers.engine import INPUTS_PER_CORE, Engine
from serve.handlers.parsing import parse_classify
from serve.inference.inputs import InputSpec
from serve.inference.model import Model
from tests.helpers.tiny_model import write_tiny_model


def call(route, folder, bodies):
    """The replies to one batch, and their statuses."""
    context = Context(route.name, str(folder), None, len(bodies), None, "0.12.0")
    context.request_processor = [RequestProcessor({}) for _ in bodies]
    handle = Handler(route)
    handle(None, context)
    replies = handle([{"body": bytearray(body)} for body in bodies], context)
    return replies, [context.get_response_status(slot)[0] for slot in range(len(bodies))]


def test_every_request_in_a_batch_gets_its_own_answer_and_status(tmp_path, monkeypatch):
    def parse(body, model):
        if body == b"a fault of ours":
            raise ZeroDivisionError
        return parse_classify(body, model)

    monkeypatch.setattr(classify, "parse_classify", parse)
    write_tiny_model(tmp_path / "model.onnx", "features", classes=["bleu", "grün", "赤"])
    bodies = [
        b"{",
        b'{"features": [0, 1, 0]}',
        b'{"features": [1e38, 0, 0]}',
        b"a fault of ours",
        b"",
        b'{"features": [0, 0, 1]}',
    ]

    replies, statuses = call(classify.Classify, tmp_path, bodies)

    answers = [json.loads(reply, parse_constant=pytest.fail) for reply in replies]
    assert statuses == [400, 200, 400, 500, 400, 200]
    assert [answer.get("label") for answer in answers] == [None, "grün", None, None, None, "赤"]
    assert "not finite" in answers[2]["error"]
    assert b'"threshold":0.6,' in replies[1]


@pytest.mark.parametrize("step", [(InputSpec, "features"), (Model, "run")])
@pytest.mark.parametrize(
    ("route", "body"),
    [
        (classify.Classify, b'{"features": [0, 1, 0]}'),
        (query.Select, b'{"items": [{"id": 1, "features": [0, 1, 0]}]}'),
    ],
)
def test_a_fault_of_ours_is_a_500_in_our_own_form(tmp_path, monkeypatch, route, body, step):
    write_tiny_model(tmp_path / "model.onnx", "features")
    monkeypatch.setattr(*step, lambda *_: 1 / 0)
    replies, statuses = call(route, tmp_path, [body, b""])
    assert statuses == [500, 400] and "the server failed" in json.loads(replies[0])["error"]


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_inputs_keep_their_order_however_the_cores_share_them(tmp_path, cores):
    engine = Engine(write_tiny_model(tmp_path / "model.onnx", "features"), "cpu", cores)
    for count in range(2 * INPUTS_PER_CORE * cores + 2):
        sources = [[row, 0, 0] if row % 5 else [] for row in range(count)]
        outcomes = engine.predict_each(sources, engine.model.feature_input)
        assert [[] if isinstance(one, InputError) else one.embedding.tolist() for one in outcomes] == sources


def test_embeddings_that_cannot_fit_are_refused_before_most_are_computed(tmp_path, monkeypatch):
    engine = Engine(write_tiny_model(tmp_path / "model.onnx", "features"), "cpu", 2)
    read = []
    monkeypatch.setattr(engine.model, "feature_input", lambda values: read.append(1) or np.float32(values))
    monkeypatch.setattr(query, "MAX_RESPONSE_BYTES", 1000)
    items = [{"id": row, "features": [row, 0, 0]} for row in range(200)]

    (refusal,) = query.Select(engine).answer([json.dumps({"items": items, "embeddings": True}).encode()])

    assert refusal.status == 413 and "split the query" in str(refusal)
    assert len(read) <= 2 * INPUTS_PER_CORE

"""The handlers with TorchServe's own context, where a batch's make-up can be chosen."""

import json

import pytest
from ts.context import Context, RequestProcessor

from serve.handlers.base import Handler
from serve.handlers.classify import classify
from serve.handlers.parsing import parse_classify
from tests.tiny_model import write_tiny_model


def test_every_request_in_a_batch_gets_its_own_answer_and_status(tmp_path):
    def parse(body, model):
        if body == b"a fault of ours":
            raise ZeroDivisionError
        return parse_classify(body, model)

    write_tiny_model(tmp_path / "model.onnx", "features", classes=["bleu", "grün", "赤"])
    bodies = [
        b"{",
        b'{"features": [0, 1, 0]}',
        b'{"features": [1e38, 0, 0]}',
        b"a fault of ours",
        b'{"features": [0, 0, 1]}',
    ]
    context = Context("classify", str(tmp_path), None, len(bodies), None, "0.12.0")
    context.request_processor = [RequestProcessor({}) for _ in bodies]
    handle = Handler(parse, classify)
    handle(None, context)

    replies = handle([{"body": bytearray(body)} for body in bodies], context)

    answers = [json.loads(reply, parse_constant=pytest.fail) for reply in replies]
    assert [context.get_response_status(slot)[0] for slot in range(5)] == [400, 200, 400, 500, 200]
    assert [answer.get("label") for answer in answers] == [None, "grün", None, None, "赤"]
    assert "not finite" in answers[2]["error"]

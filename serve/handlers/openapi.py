"""The routes in OpenAPI. `python -m serve.handlers.openapi > docs/openapi.json` writes it."""

import json
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from serve.handlers import PROVIDER_HEADER
from serve.handlers.schemas import (
    MAX_REQUEST_BYTES,
    Classification,
    Input,
    Query,
    Refusal,
    Selection,
    ServerRefusal,
)

REFERENCE = "#/components/schemas/{model}"

ERRORS: dict[int, tuple[str, list[type[BaseModel]]]] = {
    400: ("A bad request, or a missing or wrong key.", [Refusal, ServerRefusal]),
    413: (f"Past a limit. There is no body if the request is over {MAX_REQUEST_BYTES:,} bytes.", [Refusal]),
    415: ("The body was sent as a web form.", [Refusal]),
    500: ("A fault, or a timeout.", [Refusal, ServerRefusal]),
    503: ("The queue is full. Retry later.", [ServerRefusal]),
    507: ("The queue's memory is full, or the worker died. Retry later.", [ServerRefusal]),
}


def document() -> dict[str, Any]:
    models = (Input, Query, Classification, Selection, Refusal, ServerRefusal)
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=REFERENCE)
    file = {"type": "string", "format": "binary"}
    image_or_json = {
        "application/octet-stream": {"schema": file},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"image": file}}},
        **_json(Input),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Acclimate", "version": version("acclimate")},
        "servers": [{"url": "http://127.0.0.1:8080"}],
        "security": [{"key": []}],
        "paths": {
            **_path("classify", "Name an input's class, or say unknown.", image_or_json, Classification),
            **_path("query", "Score items, and select those most worth labelling.", _json(Query), Selection),
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _path(route: str, summary: str, request: dict[str, Any], answer: type[BaseModel]) -> dict[str, Any]:
    headers = {PROVIDER_HEADER: {"description": "Where the model ran.", "schema": {"type": "string"}}}
    responses = {"200": {"description": "The answer.", "headers": headers, "content": _json(answer)}}
    for status, (description, models) in ERRORS.items():
        responses[str(status)] = {"description": description, "content": _json(*models)}
    body = {"required": True, "content": request}
    operation = {"operationId": route, "summary": summary, "requestBody": body, "responses": responses}
    return {f"/predictions/{route}": {"post": operation}}


def _json(*models: type[BaseModel]) -> dict[str, Any]:
    choices = [{"$ref": REFERENCE.format(model=model.__name__)} for model in models]
    return {"application/json": {"schema": choices[0] if len(choices) == 1 else {"oneOf": choices}}}


if __name__ == "__main__":
    print(json.dumps(document(), indent=2))

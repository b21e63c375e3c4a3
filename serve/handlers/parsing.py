"""From what a client sent to model inputs. Whatever the bytes, these return or raise `InputError`."""

import base64
import json
import reprlib
import string
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from serve.errors import InputError
from serve.handlers.refusals import RequestError, too_large
from serve.handlers.schemas import (
    MAX_ID_LENGTH,
    MAX_ITEMS,
    MAX_JSON_DEPTH,
    MAX_JSON_PARTS,
    MAX_JSON_VALUES,
    Id,
    Input,
    Named,
    Query,
)
from serve.inference.images import format_of
from serve.inference.model import Model

Schema = TypeVar("Schema", bound=BaseModel)

INPUT_FORM = '{"image": "<base64>"} or {"features": [...]}'
QUERY_FORM = '{"items": [{"id": "a", "image": "<base64>"}, ...], "select": 10}'


def read_body(fields: Mapping[str, Any], content_type: str) -> bytes:
    """A request's one payload. TorchServe gives a plain body as one field, and a form as its fields."""
    if content_type.lower().startswith("application/x-www-form-urlencoded"):
        raise RequestError(
            "the body was sent as a web form, which garbles it; with curl, add "
            "-H 'Content-Type: application/json' for JSON, or use -T FILE for an image",
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
        )
    if len(fields) > 1:
        raise InputError(
            f"the form has {len(fields)} fields; send one file, or many images to /predictions/query as JSON"
        )
    body = next(iter(fields.values()), b"")
    # Unless it is told not to, as the launcher does, TorchServe decodes text and JSON first.
    if not isinstance(body, bytes | bytearray):
        body = (body if isinstance(body, str) else json.dumps(body)).encode(errors="replace")
    if not body:
        raise InputError("the request has no body; send an image file or JSON")
    return bytes(body)


def parse_classify(body: bytes, model: Model) -> NDArray[Any]:
    """The input in an image file or in JSON. The bytes tell which, since content types are often wrong."""
    if not format_of(body):
        return parse_input(
            _load_json(body, INPUT_FORM, "an image in a supported format or valid JSON"), model
        )
    if model.metadata.input == "features":
        raise InputError(
            'this model takes features, not images; send JSON like {"features": [...]} '
            f"with {model.metadata.input_size} numbers"
        )
    return model.image_input(body)


def image_file(body: bytes) -> bytes:
    """The image in a body that `parse_classify` has accepted for an image model."""
    return body if format_of(body) else _from_base64(json.loads(body)["image"])


def parse_input(value: Any, model: Model) -> NDArray[Any]:
    given = _validate(Input, value, INPUT_FORM)
    if given.image is not None and given.features is None:
        return model.image_input(_from_base64(given.image))
    if given.features is not None and given.image is None:
        return model.feature_input(given.features)
    raise InputError(f'give exactly one of "image" and "features", as in {INPUT_FORM}')


def parse_query(body: bytes) -> Query:
    if format_of(body):
        raise InputError(f"this route takes JSON, not an image file; send {QUERY_FORM}")
    query = _validate(Query, _load_json(body, QUERY_FORM, "valid JSON"), QUERY_FORM)
    if len(query.items) > MAX_ITEMS:
        raise too_large(f"{len(query.items):,} items are over the limit of {MAX_ITEMS:,}; split the query")
    return query


def parse_id(item: Any) -> Id:
    try:
        return Named.model_validate(item).id
    except ValidationError:
        raise InputError(
            f'an item is an object with an "id": an integer, or text of at most {MAX_ID_LENGTH:,} characters'
        ) from None


def _load_json(body: bytes, form: str, expected: str) -> Any:
    # Counted on the bytes: once parsed, a value takes up to thirty times the memory.
    if body.count(b",") > MAX_JSON_VALUES:
        raise too_large(f"the JSON has over {MAX_JSON_VALUES:,} values; send less at once")
    if sum(map(body.count, b"[{:")) > MAX_JSON_PARTS:
        raise too_large(f"the JSON has over {MAX_JSON_PARTS:,} lists, objects and keys; send less at once")
    try:
        value = json.loads(body)
        _check_depth([value], MAX_JSON_DEPTH + 1)
    except RecursionError:
        raise InputError(
            f"the JSON is nested too deeply, past {MAX_JSON_DEPTH} levels; send {form}"
        ) from None
    except ValueError as error:
        raise InputError(f"the body is not {expected} ({error}); send {form}") from None
    return value


def _check_depth(container: list[Any] | dict[str, Any], levels: int) -> None:
    """Python's own limit differs between its versions."""
    if not levels:
        raise RecursionError
    for inner in container.values() if isinstance(container, dict) else container:
        if isinstance(inner, (list, dict)):
            _check_depth(inner, levels - 1)


def _validate(schema: type[Schema], value: Any, form: str) -> Schema:
    if not isinstance(value, dict):
        raise InputError(f"expected a JSON object like {form}")
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = reprlib.repr(".".join(str(part) for part in first["loc"] if part not in ("list", "object")))
        raise InputError(f"{place}: {first['msg']}; send {form}") from None


def _from_base64(text: str) -> bytes:
    """Base64 as tools write it: a data: URL or bare, wrapped or not, padded or not, in either alphabet."""
    if text.startswith(("http://", "https://")):
        raise InputError('the server fetches no URLs; put the file\'s bytes in "image" as base64')
    if text[:5].lower() == "data:":
        text = text.partition(",")[2]
    try:
        digits = text.encode("ascii").translate(None, string.whitespace.encode()).rstrip(b"=")
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise InputError('"image" is not base64; encode the image file\'s bytes, not its name') from None

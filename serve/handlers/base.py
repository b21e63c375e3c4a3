"""TorchServe's calling convention: load once, then answer batches in which each request stands alone."""

import logging
import os
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from pydantic import BaseModel

from serve.errors import InputError
from serve.handlers import DEVICE_VARIABLE, MODEL_FILE, PROVIDER_HEADER
from serve.handlers.parsing import RequestError, read_body
from serve.model import Model
from serve.runtime import Device
from serve.schemas import MAX_RESPONSE_BYTES, Refusal

Request = TypeVar("Request")

logger = logging.getLogger(__name__)


class Handler(Generic[Request]):
    """`parse` reads one request's body. `answer` gives a reply or an error for each request that parsed."""

    model: Model

    def __init__(
        self,
        parse: Callable[[bytes, Model], Request],
        answer: Callable[[list[Request], Model], list[BaseModel | InputError]],
    ) -> None:
        self._parse = parse
        self._answer = answer

    def __call__(self, batch: list[dict[str, Any]] | None, context: Any) -> list[bytes] | None:
        if batch is None:
            device = cast(Device, os.environ.get(DEVICE_VARIABLE, "auto"))
            self.model = Model(Path(context.system_properties["model_dir"], MODEL_FILE), device)
            logger.info("Loaded %s on %s", self.model.metadata.model_version, self.model.provider)
            return None
        requests = [self._read(fields, _content_type(context, slot)) for slot, fields in enumerate(batch)]
        answers = iter(self._answer([one for one in requests if not isinstance(one, Exception)], self.model))
        return [
            self._reply(request if isinstance(request, Exception) else next(answers), context, slot)
            for slot, request in enumerate(requests)
        ]

    def _read(self, fields: dict[str, Any], content_type: str) -> Request | Exception:
        try:
            return self._parse(read_body(fields, content_type), self.model)
        except Exception as error:  # If it escaped, TorchServe would fail the whole batch.
            return error

    def _reply(self, outcome: BaseModel | Exception, context: Any, slot: int) -> bytes:
        status, body = _encode(outcome)
        context.set_response_status(status.value, status.phrase, slot)
        context.set_response_content_type(slot, "application/json")
        context.set_response_header(slot, PROVIDER_HEADER, self.model.provider)
        return body


def _content_type(context: Any, slot: int) -> str:
    # Names keep the client's letter case, and each form field has an entry too, which holds a dict.
    for name, value in context.get_all_request_header(slot).items():
        if name.lower() == "content-type" and isinstance(value, str):
            return value
    return ""


def _encode(outcome: BaseModel | Exception) -> tuple[HTTPStatus, bytes]:
    if isinstance(outcome, BaseModel):
        body = outcome.model_dump_json().encode()
        if len(body) <= MAX_RESPONSE_BYTES:
            return HTTPStatus.OK, body
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        message = f"the answer would be over {MAX_RESPONSE_BYTES:,} bytes; send fewer items or shorter ids"
    elif isinstance(outcome, InputError):
        status = outcome.status if isinstance(outcome, RequestError) else HTTPStatus.BAD_REQUEST
        message = str(outcome)
    else:
        logger.error("A request failed", exc_info=outcome)
        status, message = HTTPStatus.INTERNAL_SERVER_ERROR, "the server failed; its log has the cause"
    return status, Refusal(error=message).model_dump_json().encode()

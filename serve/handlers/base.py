"""TorchServe's calling convention: load once, then answer batches in which each request stands alone."""

import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from http import HTTPStatus
from itertools import repeat
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import BaseModel

from serve.errors import InputError
from serve.handlers import DEVICE_VARIABLE, MODEL_FILE, PROVIDER_HEADER, metrics
from serve.handlers.engine import Engine
from serve.handlers.parsing import read_body
from serve.handlers.refusals import attempt, status_of, too_large
from serve.handlers.schemas import MAX_RESPONSE_BYTES, Refusal
from serve.inference.runtime import Device

logger = logging.getLogger(__name__)


class Route(ABC):
    name: ClassVar[str]

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.model = engine.model

    @abstractmethod
    def answer(self, bodies: list[bytes]) -> Sequence[BaseModel | InputError]:
        """A reply or an error for each body."""


class Handler:
    _route: Route

    def __init__(self, route: type[Route]) -> None:
        self._open_route = route

    def __call__(self, batch: list[dict[str, Any]] | None, context: Any) -> list[bytes] | None:
        if batch is None:
            self._load(Path(context.system_properties["model_dir"], MODEL_FILE))
            return None
        start = time.perf_counter()
        bodies = [
            attempt(read_body, fields, _content_type(context, slot)) for slot, fields in enumerate(batch)
        ]
        outcomes = attempt(self._route.answer, [body for body in bodies if isinstance(body, bytes)])
        answers = repeat(outcomes) if isinstance(outcomes, InputError) else iter(outcomes)
        replies = [_encode(next(answers) if isinstance(body, bytes) else body) for body in bodies]
        seconds = time.perf_counter() - start
        for slot, (status, _) in enumerate(replies):
            context.set_response_status(status.value, status.phrase, slot)
            context.set_response_content_type(slot, "application/json")
            context.set_response_header(slot, PROVIDER_HEADER, self._route.model.provider)
            metrics.record_request(self._route.name, status, seconds)
        return [body for _, body in replies]

    def _load(self, path: Path) -> None:
        self._route = self._open_route(Engine(path, cast(Device, os.environ.get(DEVICE_VARIABLE, "auto"))))
        logger.info("Loaded %s on %s", self._route.model.metadata.model_version, self._route.model.provider)


def _content_type(context: Any, slot: int) -> str:
    # Names keep the client's letter case, and each form field has an entry too, which holds a dict.
    for name, value in context.get_all_request_header(slot).items():
        if name.lower() == "content-type" and isinstance(value, str):
            return value
    return ""


def _encode(outcome: BaseModel | InputError) -> tuple[HTTPStatus, bytes]:
    if isinstance(outcome, InputError):
        return status_of(outcome), Refusal(error=str(outcome)).model_dump_json().encode()
    body = outcome.model_dump_json().encode()
    if len(body) > MAX_RESPONSE_BYTES:
        advice = "send fewer items or shorter ids"
        return _encode(too_large(f"the answer would be over {MAX_RESPONSE_BYTES:,} bytes; {advice}"))
    return HTTPStatus.OK, body

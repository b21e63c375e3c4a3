"""What a slot's worker runs: the handler of the archive in the slot, and an answer to a ping."""

import os
from importlib import import_module
from typing import Any


def handle(batch: list[dict[str, Any]] | None, context: Any) -> Any:
    # `GET /models/ROUTE/SLOT?customized=true` arrives like this, through the same queue as predictions.
    if batch == [{}] and context.get_request_header(0, "describe"):
        return [{"pid": os.getpid()}]
    return import_module("handler").handle(batch, context)

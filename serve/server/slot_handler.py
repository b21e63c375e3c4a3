"""What a slot's worker runs: the handler of the archive in the slot, and an answer to a ping."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from serve.server.slots import LOAD_ERROR_FILE


def handle(batch: list[dict[str, Any]] | None, context: Any) -> Any:
    # `GET /models/ROUTE/SLOT?customized=true` arrives like this, through the same queue as predictions.
    if batch == [{}] and context.get_request_header(0, "describe"):
        return [{"pid": os.getpid()}]
    try:
        return import_module("handler").handle(batch, context)
    except Exception as error:
        if batch is None:  # TorchServe often loses the last lines that a dying worker logs.
            Path(context.system_properties["model_dir"], LOAD_ERROR_FILE).write_text(
                str(error) or repr(error)
            )
        raise

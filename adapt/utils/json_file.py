"""Reading a JSON file that has a format version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from serve.errors import InputError
from serve.utils.formats import refuse_newer

Model = TypeVar("Model", bound=BaseModel)


def read_json(path: Path, model: type[Model], if_deleted: str) -> Model:
    """A missing file has the model's defaults. `if_deleted` says what deleting a damaged one costs."""
    try:
        contents = dict(json.loads(path.read_bytes())) if path.is_file() else {}
        refuse_newer(path, contents.get("format_version"), model.model_fields["format_version"].default)
        return model.model_validate(contents)
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged. Restore it, or delete it; {if_deleted}.") from None

"""What an exported model says about itself, in its ONNX metadata."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel

from serve.errors import InputError
from serve.inference.drift import Reference
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 1

OUTPUTS = (
    "label",
    "probabilities",
    "known_score",
    "threshold",
    "entropy",
    "consistency",
    "confidence",
    "query_score",
    "embedding",
    "certainty",
    "review",
    "familiarity",
)
OPTIONAL_OUTPUTS = ("certainty", "review", "familiarity")
"""Models from earlier releases lack these."""


class Metadata(BaseModel, frozen=True, protected_namespaces=()):
    """Each field is one ONNX metadata property, and its value is JSON."""

    format_version: int = FORMAT_VERSION
    model_version: str
    classes: list[str]
    input: Literal["images", "features"]
    input_size: int
    """The side of the square image, or the length of the feature vector."""
    resize: str | None = None
    columns: list[str] = []
    """The features' names in the order of the input, if they came from a table that names them."""
    provenance: dict[str, Any] = {}
    pool: Reference | None = None
    """What drift is measured against."""

    @property
    def is_int8(self) -> bool:
        return self.provenance.get("precision") == "int8"

    def to_properties(self) -> dict[str, str]:
        return {key: json.dumps(value, ensure_ascii=False) for key, value in self.model_dump().items()}

    @classmethod
    def from_properties(cls, properties: Mapping[str, str]) -> Self:
        try:
            refuse_newer("the model", int(properties["format_version"]), FORMAT_VERSION)
            return cls(**{key: json.loads(properties[key]) for key in cls.model_fields if key in properties})
        except (KeyError, ValueError):
            raise InputError(
                "this ONNX file was not exported by Acclimate; use model_store/candidate/model.onnx"
            ) from None

"""An exported model's metadata, read without `onnx`, which takes most of a second to import."""

from pathlib import Path

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from serve.inference.metadata import Metadata

METADATA_PROPS = 14
"""The field's number in ONNX's `ModelProto`. Each entry holds a key as field 1, and its value as field 2."""


def read_metadata(model: Path) -> Metadata:
    entries = (
        dict(_fields(data)) for number, data in _fields(model.read_bytes()) if number == METADATA_PROPS
    )
    return Metadata.from_properties({entry[1].decode(): entry[2].decode() for entry in entries})


def _fields(message: bytes) -> list[tuple[int, bytes]]:
    return [(field.field_number, field.data) for field in UnknownFieldSet(Empty.FromString(message))]

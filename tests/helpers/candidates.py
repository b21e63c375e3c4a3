"""A tiny candidate for a deploy to check and release, written in milliseconds."""

import json
import zipfile

import onnx

from adapt.evaluation.results import Results
from adapt.workspace import layout
from tests.helpers.files import write
from tests.helpers.tiny_model import CLASSES, write_tiny_model


def write_model(root, version, *, input="images", classes=CLASSES, **properties):
    """The model, with other metadata `properties` if given, and its archives."""
    file = write_tiny_model(root / layout.MODEL, input, version=version, classes=classes)
    model = onnx.load(file)
    for item in model.metadata_props:
        item.value = json.dumps(properties[item.key]) if item.key in properties else item.value
    onnx.save(model, file)
    pack(root)
    return file


def pack(root):
    """Archives with all that our server reads of them. The real archiver takes two processes."""
    for archive in layout.ARCHIVES:
        with zipfile.ZipFile(root / archive, "w") as contents:
            contents.write(root / layout.MODEL, layout.MODEL.name)
            contents.writestr("handler.py", f"from serve.handlers.{archive.stem} import handle")


def write_metrics(root, version, **figures):
    results = Results(
        model_version=version, **{"labels": 7, "threshold": 0.6, "called_unknown": 12.5} | figures
    )
    write(root / layout.METRICS, results.model_dump_json())

"""One ONNX file out of a backbone's graph and a head's."""

import hashlib
import json
from typing import Any

import onnx
from onnx import compose, helper
from onnx.utils import Extractor

from serve.inference.drift import Reference
from serve.inference.images import RESIZE_RULE
from serve.inference.metadata import OUTPUTS, Metadata

JOINT = "features"


def assemble(
    backbone: onnx.ModelProto | None,
    head: onnx.ModelProto,
    classes: list[str],
    pool: Reference,
    provenance: dict[str, Any],
) -> onnx.ModelProto:
    """The whole model. Its version is a hash of the graph and the classes, so equal models share one."""
    model = head if backbone is None else _join(backbone, head)
    digest = hashlib.sha256(model.graph.SerializeToString())
    digest.update(json.dumps(classes).encode())
    metadata = Metadata(
        model_version=digest.hexdigest()[:12],
        classes=classes,
        input="features" if backbone is None else "images",
        input_size=model.graph.input[0].type.tensor_type.shape.dim[1].dim_value,
        resize=None if backbone is None else RESIZE_RULE,
        pool=pool,
        provenance=provenance,
    )
    helper.set_model_props(model, metadata.to_properties())
    return model


def head_of(model: onnx.ModelProto) -> onnx.ModelProto:
    """The part of an assembled model that follows the backbone, for scoring cached features."""
    return Extractor(model).extract_model([JOINT], list(OUTPUTS))


def _join(backbone: onnx.ModelProto, head: onnx.ModelProto) -> onnx.ModelProto:
    inner = compose.add_prefix_graph(backbone.graph, "backbone/")
    graph = helper.make_graph(
        [
            helper.make_node("Identity", ["images"], ["backbone/images"]),
            *inner.node,
            helper.make_node("Identity", [f"backbone/{JOINT}"], [JOINT]),
            *head.graph.node,
        ],
        "acclimate",
        backbone.graph.input,
        head.graph.output,
        [*inner.initializer, *head.graph.initializer],
        value_info=head.graph.input,
    )
    return helper.make_model(graph, opset_imports=backbone.opset_import, ir_version=backbone.ir_version)

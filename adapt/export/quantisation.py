"""A backbone's graph in 8-bit integers. Every scale is fixed here, so no answer depends on its batch."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxscript import ir, optimizer

from adapt.export.editing import MICROSOFT, constant, insert
from adapt.export.int8_convolution import convolutions, quantise_convolutions
from adapt.export.int8_linear import linear_layers, quantise_linear_layers
from adapt.export.transformer import drop_unread_tokens, fuse_attention, unpack_weights


def quantise(graph: onnx.ModelProto, images: NDArray[np.uint8]) -> onnx.ModelProto:
    """`graph`, from `trace_backbone`, with its heavy layers in int8 and scaled for `images` (N×H×W×3)."""
    model = ir.serde.deserialize_model(onnx.load_from_string(graph.SerializeToString()))
    model.opset_imports[MICROSOFT] = 1
    if _weights(convolutions(model.graph)) > _weights(linear_layers(model.graph)):
        _normalise_by_rows(model.graph, images.shape[2])
        quantise_convolutions(model, images)
    else:
        unpack_weights(model)
        fuse_attention(model)
        drop_unread_tokens(model)
        quantise_linear_layers(model, images)
    optimizer.remove_unused_nodes(model)
    return ir.serde.serialize_model(model)


def _weights(layers: list[ir.Node]) -> int:
    return sum(constant(layer.inputs[1]).size for layer in layers)


def _normalise_by_rows(graph: ir.Graph, width: int) -> None:
    """Integer convolutions take channels last, where a colour's mean is applied three numbers at a time."""
    for node in list(graph):
        if node.op_type in ("Sub", "Div") and np.shape(colours := constant(node.inputs[1])) == (3, 1, 1):
            by_rows = insert(node, node.op_type, node.inputs[0], colours.repeat(width, axis=2))
            node.outputs[0].replace_all_uses_with(by_rows)

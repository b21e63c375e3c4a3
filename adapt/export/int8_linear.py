"""A transformer's linear layers in int8. All between them stays in float."""

import numpy as np
from numpy.typing import NDArray
from onnxscript import ir

from adapt.export.calibration import observe
from adapt.export.editing import MICROSOFT, constant, follower, insert
from adapt.export.rounding import Grid, channel_gains, integer_layer

SMOOTHING = 0.3
HEADROOM = 1.3
"""Other images reach further than the calibration's, and clipping hurts a transformer more than noise."""


def linear_layers(graph: ir.Graph) -> list[ir.Node]:
    inner = (node for node in graph if node.op_type == "MatMul" and not node.outputs[0].is_graph_output())
    return [node for node in inner if np.ndim(constant(node.inputs[1])) == 2]


def quantise_linear_layers(model: ir.Model, images: NDArray[np.uint8]) -> None:
    readers: dict[ir.Value, list[ir.Node]] = {}
    for layer in linear_layers(model.graph):
        assert layer.inputs[0] is not None
        readers.setdefault(layer.inputs[0], []).append(layer)
    for value, channels in observe(model, list(readers), images, axis=-1).items():
        grid = Grid.covering(channels, channel_gains([channels], SMOOTHING), HEADROOM)
        first = readers[value][0]
        levelled = insert(first, "Mul", value, (1 / grid.gains).astype(np.float32))
        whole = insert(first, "QuantizeLinear", levelled, grid.step, grid.zero)
        for layer in readers[value]:
            weights = constant(layer.inputs[1])
            result, bias = _with_bias(layer.outputs[0], weights.shape[1])
            integers, steps, bias = integer_layer(weights.T[..., None], bias, grid, channels.mean)
            inputs = (whole, integers[..., 0].T, grid.step, steps, grid.zero, None, bias.astype(np.float32))
            product = insert(layer, "MatMulIntegerToFloat", *inputs, domain=MICROSOFT)
            result.replace_all_uses_with(product)


def _with_bias(product: ir.Value, width: int) -> tuple[ir.Value, NDArray[np.float64]]:
    add = follower(product, "Add")
    if add is not None and np.shape(bias := constant(add.inputs[1])) == (width,):
        return add.outputs[0], bias
    return product, np.zeros(width)

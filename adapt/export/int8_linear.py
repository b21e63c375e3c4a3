"""A transformer's linear layers in int8. All between them stays in float."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxscript import ir

from adapt.export.calibration import observe
from adapt.export.editing import MICROSOFT, constant, follower, insert
from adapt.export.rounding import Floats, Grid, channel_gains, integer_layer

SMOOTHING = 0.3
HEADROOM = 1.3
"""Other images reach further than the calibration's, and clipping hurts a transformer more than noise."""
TWO_BYTES = range(1, 4)
"""The activations of the first block, after its attention. In one byte they cause most of the noise."""


def linear_layers(graph: ir.Graph) -> list[ir.Node]:
    inner = (node for node in graph if node.op_type == "MatMul" and not node.outputs[0].is_graph_output())
    return [node for node in inner if np.ndim(constant(node.inputs[1])) == 2]


def quantise_linear_layers(model: ir.Model, images: NDArray[np.uint8]) -> None:
    readers: dict[ir.Value, list[ir.Node]] = {}
    for layer in linear_layers(model.graph):
        assert layer.inputs[0] is not None
        readers.setdefault(layer.inputs[0], []).append(layer)
    for place, (value, channels) in enumerate(observe(model, list(readers), images, axis=-1).items()):
        grid = Grid.covering(channels, channel_gains([channels], SMOOTHING), HEADROOM)
        first = readers[value][0]
        levelled = _divided(first, grid.gains)
        whole = insert(first, "QuantizeLinear", levelled, grid.step, grid.zero)
        rest = _remainder(first, levelled, whole, grid) if place in TWO_BYTES else None
        for layer in readers[value]:
            result, weights, bias = _affine_map(layer)
            integers, steps, bias = integer_layer(weights.T[..., None], bias, grid, channels.mean)
            matrix = integers[..., 0].T
            product = _product(layer, whole, grid, matrix, steps, None, bias.astype(np.float32))
            if rest:
                product = insert(layer, "Add", product, _product(layer, *rest, matrix, steps))
            result.replace_all_uses_with(product)


def _divided(layer: ir.Node, gains: Floats) -> ir.Value:
    """The layer's input over `gains`. A LayerNorm that makes it can take them into its weights."""
    value, factors = layer.inputs[0], (1 / gains).astype(np.float32)
    norm = value and value.producer()
    if norm and norm.op_type == "LayerNormalization":
        own, attributes = list(map(constant, norm.inputs[1:])), dict[str, Any](norm.attributes)
        if all(np.shape(one) == gains.shape for one in own):
            return insert(layer, norm.op_type, norm.inputs[0], *(one * factors for one in own), **attributes)
    return insert(layer, "Mul", value, factors)


def _remainder(layer: ir.Node, value: ir.Value, whole: ir.Value, grid: Grid) -> tuple[ir.Value, Grid]:
    """What rounding `value` to `whole` has lost, as a second byte on a finer grid."""
    lost = insert(layer, "Sub", value, insert(layer, "DequantizeLinear", whole, grid.step, grid.zero))
    fine = grid._replace(step=np.float32(grid.step / 16), zero=np.uint8(128))
    return insert(layer, "QuantizeLinear", lost, fine.step, fine.zero), fine


def _product(
    layer: ir.Node,
    whole: ir.Value,
    grid: Grid,
    matrix: NDArray[np.int8],
    steps: NDArray[np.float32],
    *rest: object,
) -> ir.Value:
    return insert(
        layer, "MatMulIntegerToFloat", whole, matrix, grid.step, steps, grid.zero, *rest, domain=MICROSOFT
    )


def _affine_map(layer: ir.Node) -> tuple[ir.Value, Floats, Floats]:
    """The result, weights and bias of the layer, with the bias and the scale that follow it taken in."""
    result, weights = layer.outputs[0], constant(layer.inputs[1])
    bias = np.zeros(weights.shape[1])
    if (add := follower(result, "Add")) and np.shape(given := constant(add.inputs[1])) == bias.shape:
        result, bias = add.outputs[0], given
    if (mul := follower(result, "Mul")) and np.shape(scale := constant(mul.inputs[1])) == bias.shape:
        result, weights, bias = mul.outputs[0], weights * scale, bias * scale
    return result, weights, bias

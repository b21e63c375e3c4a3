"""A convolutional network in int8. Activations stay bytes through ReLUs, pooling and residual sums."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from onnxscript import ir

from adapt.export.calibration import Channels, observe
from adapt.export.editing import MICROSOFT, constant, follower, insert
from adapt.export.rounding import Grid, channel_gains, integer_layer

SMOOTHING = 0.5


def convolutions(graph: ir.Graph) -> list[ir.Node]:
    return [node for node in graph if node.op_type == "Conv" and np.ndim(constant(node.inputs[1])) == 4]


def quantise_convolutions(model: ir.Model, images: NDArray[np.uint8]) -> None:
    results = _integer_nodes(model.graph)
    values = dict.fromkeys(value for node, result in results.items() for value in (*_operands(node), result))
    seen = observe(model, list(values), images, axis=1)
    grids = _grids(results, seen)
    whole: dict[ir.Value, ir.Value] = {}
    for node, result in results.items():
        operands: list[Any] = []
        for value in _operands(node):
            if value not in whole:
                whole[value] = insert(node, "QuantizeLinear", value, grids[value].step, grids[value].zero)
            operands += whole[value], grids[value].step, grids[value].zero
        step, zero, _ = grids[result]
        attributes: dict[str, Any] = dict(node.attributes)
        if node.op_type == "MaxPool":
            whole[result] = insert(node, "MaxPool", operands[0], **attributes)
        elif node.op_type == "Add":
            whole[result] = insert(node, "QLinearAdd", *operands, step, zero, domain=MICROSOFT)
        else:
            (value,) = _operands(node)
            weights = _integer_weights(node, seen[value], grids[value], grids[result])
            whole[result] = insert(node, "QLinearConv", *operands, *weights, **attributes)
    # Every result is also offered in float, and only those that a float node reads are kept.
    for node, result in results.items():
        step, zero, gains = grids[result]
        levelled = insert(node, "DequantizeLinear", whole[result], step, zero)
        result.replace_all_uses_with(insert(node, "Mul", levelled, gains.astype(np.float32)[:, None, None]))


def _integer_nodes(graph: ir.Graph) -> dict[ir.Node, ir.Value]:
    """With the value that each gives. A grid that starts at 0 is a ReLU, so one that follows is taken in."""
    layers, results = set(convolutions(graph)), dict[ir.Node, ir.Value]()
    for node in graph:
        if node in layers or (node.op_type in ("Add", "MaxPool") and set(node.inputs) <= {*results.values()}):
            relu = None if node.op_type == "MaxPool" else follower(node.outputs[0], "Relu")
            results[node] = (node if relu is None else relu).outputs[0]
    return results


def _operands(node: ir.Node) -> Iterable[ir.Value]:
    return cast(list[ir.Value], node.inputs[: 2 if node.op_type == "Add" else 1])


def _grids(results: dict[ir.Node, ir.Value], seen: dict[ir.Value, Channels]) -> dict[ir.Value, Grid]:
    # Sums and pooling have no weights to hide a change of gains in, so the values they link share theirs.
    linked = {value: {value} for value in results.values()}
    for node, result in results.items():
        if node.op_type != "Conv":
            group = linked[result].union(*(linked[value] for value in _operands(node)))
            linked.update(dict.fromkeys(group, group))
    gains = {value: channel_gains([seen[other] for other in linked[value]], SMOOTHING) for value in linked}
    grids = {
        value: Grid.covering(channels, gains.get(value, np.ones_like(channels.mean)))
        for value, channels in seen.items()
    }
    for node, result in results.items():
        if node.op_type == "MaxPool":
            (grids[result],) = (grids[value] for value in _operands(node))
    return grids


def _integer_weights(node: ir.Node, seen: Channels, before: Grid, after: Grid) -> tuple[Any, ...]:
    """The inputs of QLinearConv that follow the activation's."""
    weights, *biases = map(constant, node.inputs[1:])
    levelled = weights.reshape(*weights.shape[:2], -1) / after.gains[:, None, None]
    integers, steps, bias = integer_layer(levelled, sum(biases) / after.gains, before, seen.mean)
    whole_bias = np.rint(bias / steps / before.step).astype(np.int32)
    return integers.reshape(weights.shape), steps, np.int8(0), after.step, after.zero, whole_bias

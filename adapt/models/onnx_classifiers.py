"""A user's ONNX classifier, cut before its last linear layer."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from adapt.models import OPSET
from adapt.models.source import no_linear_head
from serve.errors import InputError
from serve.inference.runtime import open_session

PIXELS, FEATURES = "pixels", "features"
ACTIVATIONS = ("Softmax", "LogSoftmax", "Sigmoid")
AFTER_THE_HEAD = (*ACTIVATIONS, "Identity", "Flatten", "Squeeze", "Reshape")


class OnnxNetwork(nn.Module):
    """From N×3×H×W normalised pixels to features. It cannot be trained."""

    graph: Tensor

    def __init__(self, graph: Tensor) -> None:
        """The file's bytes are a buffer, so they are saved and hashed as weights are."""
        super().__init__()
        self.graph = nn.Buffer(graph)

    def serialised(self) -> bytes:
        return self.graph.cpu().numpy().tobytes()

    def forward(self, pixels: Tensor) -> Tensor:
        [features] = open_session(self.serialised(), "cpu").run(
            None, {PIXELS: pixels.cpu().contiguous().numpy()}
        )
        return torch.from_numpy(features).to(pixels.device)


class Cut(NamedTuple):
    network: OnnxNetwork
    weight: Tensor
    bias: Tensor
    size: int | None
    """The side of the input, if the file fixes it."""
    whole: Callable[[Tensor], Tensor]
    """The file's own logits for N×3×H×W pixels."""


def cut_classifier(file: Path) -> Cut:
    try:
        model = onnx.load(file)
        if next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx")) != OPSET:
            model = onnx.version_converter.convert_version(model, OPSET)
    except Exception as error:  # protobuf and the converter share no base class.
        raise InputError(
            f"{file} is not a whole ONNX model that converts to opset {OPSET} ({error})"
        ) from None
    graph = model.graph
    weights = {one.name: one for one in graph.initializer}
    weights |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    inputs = [one for one in graph.input if one.name not in weights]
    shape = [one.dim_value for one in inputs[0].type.tensor_type.shape.dim] if len(inputs) == 1 else []
    if (
        len(shape) != 4
        or 3 not in (shape[1], shape[3])
        or inputs[0].type.tensor_type.elem_type != TensorProto.FLOAT
    ):
        raise InputError(f"{file} must take one float32 batch of colour images, as N×3×H×W or N×H×W×3")
    sides = shape[2:] if shape[1] == 3 else shape[1:3]
    if sides[0] != sides[1]:
        raise InputError(f"{file} takes images of {sides[1]}×{sides[0]}, and only square ones are supported")
    features, weight, bias = _last_layer(file, graph, weights)
    order = [0, 1, 2, 3] if shape[1] == 3 else [0, 2, 3, 1]
    whole = _logits_of(model, inputs[0].name, order, shape[0] or 1)
    if shape[0]:
        _free_the_batch(graph, weights, shape[0])
    body = _with_ends(model, inputs[0].name, order, features, weight.shape[1])
    network = OnnxNetwork(torch.frombuffer(bytearray(body.SerializeToString()), dtype=torch.uint8))
    return Cut(network, torch.tensor(weight), torch.tensor(bias), sides[0] or None, whole)


def _logits_of(model: onnx.ModelProto, name: str, order: list[int], batch: int) -> Callable[[Tensor], Tensor]:
    """The file as it is, less its activation. Each image is run alone, repeated to fill a fixed batch."""
    plain = copy.deepcopy(model)
    for node in reversed(plain.graph.node):
        if node.op_type in ("Gemm", "MatMul"):
            break
        if node.op_type in ACTIVATIONS:
            node.op_type = "Identity"
            del node.attribute[:]

    def logits(pixels: Tensor) -> Tensor:
        session = open_session(plain.SerializeToString(), "cpu")
        batches = (np.repeat(image[None], batch, axis=0) for image in pixels.permute(order).numpy())
        return torch.tensor(
            np.stack([session.run(None, {name: one})[0].reshape(batch, -1)[0] for one in batches])
        )

    return logits


def _last_layer(file: Path, graph: onnx.GraphProto, weights: dict[str, TensorProto]) -> tuple[str, Any, Any]:
    """The name of what it reads, its K×D weights and its bias."""
    makers = {name: node for node in graph.node for name in node.output}
    node, bias = makers.get(graph.output[0].name), np.zeros(1, np.float32)
    while node and (
        node.op_type in AFTER_THE_HEAD or (node.op_type == "Add" and weights.keys() & {*node.input})
    ):
        if node.op_type == "Add":
            bias = bias + numpy_helper.to_array(weights[(weights.keys() & {*node.input}).pop()]).ravel()
        node = makers.get(next((name for name in node.input if name not in weights), ""))
    if not node or node.op_type not in ("Gemm", "MatMul") or not weights.keys() >= {*node.input[1:]}:
        raise no_linear_head(file)
    settings = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    weight, *own_bias = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
    weight = settings.get("alpha", 1) * (weight if settings.get("transB") else weight.T)
    bias = bias + settings.get("beta", 1) * sum(one.ravel() for one in own_bias)
    return node.input[0], weight, np.broadcast_to(bias, len(weight))


def _free_the_batch(graph: onnx.GraphProto, weights: dict[str, TensorProto], size: int) -> None:
    """An export with a fixed batch writes its size into each Reshape. There, 0 means "as in the input"."""
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in weights:
            shape = numpy_helper.to_array(weights[node.input[1]])
            if len(shape) and shape[0] == size:
                node.input[1] = f"{node.output[0]}/shape"
                graph.initializer.append(numpy_helper.from_array(np.array([0, *shape[1:]]), node.input[1]))
                del node.attribute[:]


def _with_ends(
    model: onnx.ModelProto, pixels: str, order: list[int], features: str, width: int
) -> onnx.ModelProto:
    """With our names for the input and the output, and without the head."""
    graph = onnx.compose.add_prefix_graph(model.graph, "own/")
    needed, nodes = {f"own/{features}"}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    body = helper.make_graph(
        [
            helper.make_node("Transpose", [PIXELS], [f"own/{pixels}"], perm=order),
            *reversed(nodes),
            helper.make_node("Flatten", [f"own/{features}"], [FEATURES]),
        ],
        "own",
        [helper.make_tensor_value_info(PIXELS, TensorProto.FLOAT, ["batch", 3, "side", "side"])],
        [helper.make_tensor_value_info(FEATURES, TensorProto.FLOAT, ["batch", width])],
        [one for one in graph.initializer if one.name in needed],
    )
    for node in body.node:  # An exporter's notes hold paths on the user's machine.
        node.doc_string = ""
        del node.metadata_props[:]
    return helper.make_model(body, opset_imports=model.opset_import, ir_version=10)

"""A real ONNX model with Acclimate's inputs, outputs and metadata, small enough to work out by hand.

It takes three numbers: a feature vector, or an image's mean blue, green and red in [0, 1]. Their softmax at
ten times the scale gives the probabilities of CLASSES, and the largest one is the known score. So
`[0, 0, 1]` and a red image are "red", while `[1, 1, 1]` and a grey image are unknown. Features of 1e38
overflow inside the graph, and give scores that are not finite.
"""

import io

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from serve.inference.metadata import OUTPUTS, Metadata
from serve.inference.resizing import STRETCH

CLASSES = ["blue", "green", "red"]
THRESHOLD = 0.6
IMAGE_SIZE = 8


def write_tiny_model(
    path, input="images", *, version="tiny-1", classes=CLASSES, pool=None, columns=(), outputs=OUTPUTS
):
    """Write the model to `path`, and return `path`. `pool` is its reference for drift."""
    node = helper.make_node
    constants = {
        "ten": np.float32(10),
        "one": np.float32(1),
        "zero": np.float32(0),
        "tiny": np.float32(1e-12),
        "cut": np.float32(THRESHOLD),
        "minus_log_k": np.float32(-np.log(3)),
        "sure": np.float32(0.9),
        "rejected": np.int64(-1),
        "last_axis": np.array([1]),
    }
    if input == "images":
        source = helper.make_tensor_value_info("images", TensorProto.UINT8, ["N", IMAGE_SIZE, IMAGE_SIZE, 3])
        constants["to_bgr"] = np.eye(3, dtype=np.float32)[::-1] / 255
        nodes = [
            node("Cast", ["images"], ["pixels"], to=TensorProto.FLOAT),
            node("ReduceMean", ["pixels"], ["rgb"], axes=[1, 2], keepdims=0),
            node("MatMul", ["rgb", "to_bgr"], ["embedding"]),
        ]
    else:
        source = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["N", 3])
        nodes = [node("Identity", ["features"], ["embedding"])]
    nodes += [
        node("Mul", ["embedding", "ten"], ["logits"]),
        node("ReduceMax", ["logits"], ["peak"], axes=[1]),
        node("Sub", ["logits", "peak"], ["shifted"]),
        node("Exp", ["shifted"], ["weights"]),
        node("ReduceSum", ["weights", "last_axis"], ["total"]),
        node("Div", ["weights", "total"], ["probabilities"]),
        node("ReduceMax", ["probabilities"], ["confidence"], axes=[1], keepdims=0),
        node("Identity", ["confidence"], ["known_score"]),
        node("Mul", ["confidence", "zero"], ["consistency"]),
        node("Add", ["consistency", "cut"], ["threshold"]),
        node("Sub", ["one", "confidence"], ["query_score"]),
        node("Add", ["probabilities", "tiny"], ["positive"]),
        node("Log", ["positive"], ["logs"]),
        node("Mul", ["probabilities", "logs"], ["terms"]),
        node("ReduceSum", ["terms", "last_axis"], ["negative_entropy"], keepdims=0),
        node("Div", ["negative_entropy", "minus_log_k"], ["entropy"]),
        node("ArgMax", ["probabilities"], ["best"], axis=1, keepdims=0),
        node("Less", ["known_score", "threshold"], ["unknown"]),
        node("Where", ["unknown", "query_score", "confidence"], ["certainty"]),
        node("Less", ["certainty", "sure"], ["review"]),
        node("Identity", ["confidence"], ["familiarity"]),
        node("Where", ["unknown", "rejected", "best"], ["label"]),
    ]
    results = [
        helper.make_tensor_value_info(
            name,
            {"label": TensorProto.INT64, "review": TensorProto.BOOL}.get(name, TensorProto.FLOAT),
            ["N", 3] if name in ("probabilities", "embedding") else ["N"],
        )
        for name in outputs
    ]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "tiny", [source], results, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    metadata = Metadata(
        model_version=version,
        classes=classes,
        input=input,
        input_size=IMAGE_SIZE if input == "images" else 3,
        resize=STRETCH if input == "images" else None,
        pool=pool,
        columns=list(columns),
    )
    helper.set_model_props(model, metadata.to_properties())
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def picture(colour, format="PNG", size=(20, 12)):
    """The bytes of an image file in one colour."""
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, format)
    return file.getvalue()

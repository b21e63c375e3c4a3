"""A backbone's graph in 8-bit integers."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static


def quantise(graph: onnx.ModelProto, images: NDArray[np.uint8]) -> onnx.ModelProto:
    """`graph` with its heavy layers in int8, scaled for `images` (N×H×W×3)."""
    feeds = iter([{"images": image[None]} for image in images])

    class Reader(CalibrationDataReader):
        def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
            return next(feeds, None)

    convolutional = sum(node.op_type == "Conv" for node in graph.graph.node) > 1
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(graph, source)
        quantize_static(
            source,
            result,
            Reader(),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"] if convolutional else ["MatMul"],
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
        )
        return onnx.load(result)

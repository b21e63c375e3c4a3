"""Our int8 graph beside onnxruntime's own quantiser and OpenVINO's, on one core."""

import logging
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adapt.benchmark.serving.load import durations
from adapt.export.agreement import Agreement
from adapt.export.backbone import fp32_graph, int8_graph
from adapt.export.calibration import calibration_images
from adapt.models.backbones import Backbone
from serve.inference.runtime import open_session

Images = NDArray[np.uint8]
Runner = Callable[[Images], NDArray[np.float32]]
COMPARED_IMAGES = 16


class Rival(NamedTuple):
    milliseconds: float
    noise: float
    batch_difference: float
    """The largest change of a feature between an image alone and in a batch."""


def compare_quantisers(backbone: Backbone, images: Images, folder: Path) -> dict[str, Rival]:
    """They take turns on each image, since a shared core's speed drifts by more than the gaps."""
    images, runners, results = images[:COMPARED_IMAGES], dict(_runners(backbone, folder)), {}
    exact = np.concatenate(list(map(_in_onnxruntime(fp32_graph(backbone)), images[:, None])))
    turns = [durations(methodcaller("__call__", image), runners.values()) for image in images[:, None]]
    for (name, run), seconds in zip(runners.items(), np.median(turns, axis=0), strict=True):
        alone = np.concatenate(list(map(run, images[:, None])))
        noise = Agreement.of(lambda rows: rows[:, 0], exact, alone).noise
        results[name] = Rival(1000 * float(seconds), noise, float(np.abs(run(images[:4]) - alone[:4]).max()))
    return results


def _runners(backbone: Backbone, folder: Path) -> Iterator[tuple[str, Runner]]:
    """All are calibrated on the same images."""
    from onnxruntime import quantization

    fp32, samples = fp32_graph(backbone), calibration_images(backbone.spec.image_size)[:, None]
    yield "Acclimate", _in_onnxruntime(int8_graph(backbone))

    class Reader(quantization.CalibrationDataReader):
        feeds = ({"images": sample} for sample in samples)

        def get_next(self) -> Any:
            return next(self.feeds, None)

    logging.disable(logging.WARNING)  # It warns of every operator that it leaves alone.
    try:
        options: Any = {
            "per_channel": True,
            "op_types_to_quantize": ["MatMul"] if _is_transformer(backbone) else None,
        }
        quantization.quantize_static(
            fp32, folder / "static.onnx", Reader(), activation_type=quantization.QuantType.QUInt8, **options
        )
        if _is_transformer(backbone):
            quantization.quantize_dynamic(fp32, folder / "dynamic.onnx", **options)
    finally:
        logging.disable(logging.NOTSET)
    for kind in ("static", "dynamic")[: 1 + _is_transformer(backbone)]:
        yield f"`onnxruntime.quantization`, {kind}", _in_onnxruntime(folder / f"{kind}.onnx")
    if find_spec("openvino") and find_spec("nncf"):
        yield from _openvino_runners(backbone, samples)


def _is_transformer(backbone: Backbone) -> bool:
    return any("attention" in name or "attn" in name for name, _ in backbone.named_modules())


def _in_onnxruntime(graph: Path) -> Runner:
    session = open_session(graph, "cpu", threads=1)
    return lambda images: session.run(None, {"images": images})[0]


def _openvino_runners(backbone: Backbone, samples: Images) -> Iterator[tuple[str, Runner]]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Both would report their use.
    import nncf
    import openvino

    def compiled(model: Any) -> Runner:
        run = core.compile_model(
            model, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        )
        return lambda images: run(images)[0]

    kind, core = nncf.ModelType.TRANSFORMER if _is_transformer(backbone) else None, openvino.Core()
    fp32, calibration = core.read_model(fp32_graph(backbone)), nncf.Dataset(list(samples))
    quantised = nncf.quantize(fp32, calibration, subset_size=len(samples), model_type=kind)
    yield "OpenVINO with NNCF", compiled(quantised)
    if kind:  # It cannot read our graph of a convolutional network.
        yield "Acclimate, run by OpenVINO", compiled(core.read_model(int8_graph(backbone)))

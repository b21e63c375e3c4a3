"""PyTorch modules to ONNX graphs that take any batch size. The same weights give the same bytes."""

import copy
import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import torch

from adapt.models.backbones import Backbone
from adapt.models.network import Head, Outputs
from serve.errors import InputError

OPSET = 20

_EXPORTER = threading.Lock()


def trace_backbone(backbone: Backbone) -> onnx.ModelProto:
    """From `images` to `features`."""
    name, size = backbone.spec.name, sum(weight.nbytes for weight in backbone.parameters())
    if size >= onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            f"'{name}' has {size / 1e9:.1f} GB of weights, more than one ONNX file holds; "
            "choose a smaller backbone"
        )
    backbone = copy.deepcopy(backbone).cpu().eval()
    try:
        with _exporting():
            program = torch.onnx.export(
                backbone,
                (backbone.blank_images(2),),
                input_names=["images"],
                output_names=["features"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"'{name}' cannot be exported to ONNX ({cause}); choose another backbone") from None
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces with local paths, which would also change the graph's hash.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    return model


def trace_head(head: Head, feature_size: int) -> onnx.ModelProto:
    """From `features` to the model's outputs."""
    file = io.BytesIO()
    with _exporting():
        torch.onnx.export(
            copy.deepcopy(head).cpu(),
            (torch.ones(2, feature_size),),
            file,  # type: ignore[arg-type]
            input_names=["features"],
            output_names=list(Outputs._fields),
            dynamic_axes={name: {0: "batch"} for name in ("features", *Outputs._fields)},
            opset_version=OPSET,
            # A head is exported after every fit, and this exporter takes milliseconds, not seconds.
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


@contextmanager
def _exporting() -> Iterator[None]:
    """Quietly, and one at a time, since PyTorch's exporter keeps its state in globals."""
    logger = logging.getLogger("torch.onnx")
    with _EXPORTER, warnings.catch_warnings(action="ignore"):
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            logger.setLevel(level)

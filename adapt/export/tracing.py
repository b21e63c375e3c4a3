"""PyTorch modules to ONNX graphs that take any batch size. The same weights give the same bytes."""

import copy
import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

import onnx
import torch
from torch import nn

from adapt.models import OPSET
from adapt.models.backbones import Backbone
from adapt.models.network import Head, Outputs
from adapt.models.onnx_classifiers import PIXELS, OnnxNetwork
from adapt.models.served import ServedHead, ServedOutputs
from serve.errors import InputError
from serve.inference.resizing import STRETCH

_EXPORTER = threading.Lock()


def trace_backbone(backbone: Backbone) -> onnx.ModelProto:
    """From `images` to `features`. A resize rule other than the usual goes into its metadata."""
    model = _joined_to(backbone) if backbone.spec.library == "onnx" else _traced(backbone)
    if backbone.spec.resize != STRETCH:
        onnx.helper.set_model_props(model, {"resize": backbone.spec.resize})
    return model


def _joined_to(backbone: Backbone) -> onnx.ModelProto:
    """The normalisation, and then the user's own graph."""
    own = onnx.load_from_string(cast(OnnxNetwork, backbone.network).serialised())
    front = onnx.compose.add_prefix_graph(
        _traced(Backbone(backbone.spec, nn.Identity())).graph, "front/", rename_inputs=False
    )
    graph = onnx.compose.merge_graphs(
        front, own.graph, [(front.output[0].name, PIXELS)], name="backbone", doc_string=""
    )
    return onnx.helper.make_model(graph, opset_imports=own.opset_import, ir_version=own.ir_version)


def _traced(backbone: Backbone) -> onnx.ModelProto:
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


def trace_head(head: Head | ServedHead, feature_size: int) -> onnx.ModelProto:
    """From `features` to the model's outputs."""
    file, names = io.BytesIO(), (ServedOutputs if isinstance(head, ServedHead) else Outputs)._fields
    with _exporting():
        torch.onnx.export(
            copy.deepcopy(head).cpu(),
            (torch.ones(2, feature_size),),
            file,  # type: ignore[arg-type]
            input_names=["features"],
            output_names=list(names),
            dynamic_axes={name: {0: "batch"} for name in ("features", *names)},
            opset_version=OPSET,
            # A head is exported after every fit, and this exporter takes milliseconds, not seconds.
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


@contextmanager
def _exporting() -> Iterator[None]:
    """Quietly, and one at a time, since PyTorch's exporter keeps its state in globals."""
    with _EXPORTER, warnings.catch_warnings(action="ignore"), ExitStack() as restore:
        for logger in map(logging.getLogger, ("torch.onnx", "onnxscript")):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield

"""Fetches the backbone, or trains the small one, and exports it in int8 or fp32. Feature files need none."""

import os

import numpy as np
import onnx

from adapt.active.pool import Sampler
from adapt.config.params import SMALL_CNN, Params
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.export.agreement import by_classifier, by_nearest_class, measure_agreement
from adapt.export.calibration import calibration_images
from adapt.export.quantisation import quantise
from adapt.export.tracing import trace_backbone
from adapt.models.backbones import Backbone, pretrained_backbone, small_cnn
from adapt.models.bundle import Bundle
from adapt.training.optimisation import torch_device
from adapt.training.source import trained_small_cnn
from adapt.utils.console import say, warn
from adapt.workspace import layout
from adapt.workspace.layout import FP32_GRAPH, SERVED_GRAPH
from adapt.workspace.root import Workspace, write_nothing
from serve.errors import InputError
from serve.inference.images import UnreadableImage, decode

LEAST_WEIGHTS_FOR_INT8 = 1_000_000
"""A smaller network takes less time than decoding its image."""


def run(params: Params) -> None:
    backbone = _backbone(params)
    if backbone is None:
        write_nothing(layout.BACKBONE)
        return
    wants_int8 = _wants_int8(params, backbone)
    say(f"Exporting {backbone.spec.name} to ONNX")
    backbone.save(layout.BACKBONE)
    graph = trace_backbone(backbone)
    onnx.save(graph, FP32_GRAPH)
    if wants_int8:
        onnx.save(quantise(graph, calibration_images(backbone.spec.image_size)), SERVED_GRAPH)
    if not (wants_int8 and _int8_passes(params)):
        FP32_GRAPH.replace(SERVED_GRAPH)


def _wants_int8(params: Params, backbone: Backbone) -> bool:
    settings = params.backbone
    if settings.precision == "auto":
        is_large = sum(weight.numel() for weight in backbone.parameters()) >= LEAST_WEIGHTS_FOR_INT8
        return is_large and not settings.finetune and torch_device(params.device).type != "cuda"
    if settings.precision == "int8" and (settings.finetune or params.device == "cuda"):
        raise InputError(
            "int8 is for a frozen backbone on a CPU. Set backbone.precision to auto, "
            f"or {'backbone.finetune to false' if settings.finetune else 'device to cpu'}"
        )
    return settings.precision == "int8"


def _int8_passes(params: Params) -> bool:
    """Decided before anything is fitted, so that a model is fitted on the features that it will get."""
    source, target = Workspace().manifest("source"), Workspace().manifest("target")
    assert target is not None
    if source is None:
        label = by_classifier(Bundle.load(str(params.data.source_model), with_backbone=False).classifier)
    else:
        label = by_nearest_class(source, FP32_GRAPH)
    agreement = measure_agreement(label, target, FP32_GRAPH, SERVED_GRAPH)
    if agreement.is_enough:
        say(f"The backbone runs in int8: {agreement}.")
    elif params.backbone.precision == "int8":
        raise InputError(f"int8 is too rough for this backbone: {agreement}. Set backbone.precision to auto")
    else:
        warn(f"the backbone stays in fp32, which is slower: {agreement}")
    return agreement.is_enough


def _backbone(params: Params) -> Backbone | None:
    settings, source = params.backbone, Workspace().manifest("source")
    if source is None:
        return Bundle.load(str(params.data.source_model)).backbone
    if source.kind == "features":
        return None
    if settings.name != SMALL_CNN:
        # Path would turn ./net, a folder, into net, which could be a Hugging Face name.
        return pretrained_backbone(os.path.expanduser(settings.name), settings.image_size)  # noqa: PTH111
    size = small_cnn(settings.image_size).spec.image_size
    source = source.take([row for row in range(len(source)) if _is_readable(source, row, size)])
    classes = source_classes(source)
    sampler = Sampler(torch_device(params.device), size, settings.flip)
    pixels = sampler.source(Embedded(source, np.empty((len(source), 0), np.float32)), classes, params.seed)
    return trained_small_cnn(pixels, len(classes), size, params.seed)


def _is_readable(images: Domain, row: int, size: int) -> bool:
    try:
        decode(images.file(row).read_bytes(), size)
    except (UnreadableImage, OSError):  # `embed` reports it.
        return False
    return True

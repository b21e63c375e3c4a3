"""Fetches the backbone, or trains the small one, and exports it. Feature files need none."""

import os

import numpy as np
import onnx

from adapt import layout
from adapt.config import SMALL_CNN, Params
from adapt.console import say
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.experiment import Sampler
from adapt.export.tracing import trace_backbone
from adapt.models.backbones import Backbone, pretrained_backbone, small_cnn
from adapt.models.bundle import Bundle
from adapt.source_training import trained_small_cnn
from adapt.stages import handoff
from adapt.training import torch_device
from serve.images import UnreadableImage, decode


def run(params: Params) -> None:
    backbone = _backbone(params)
    if backbone is None:
        handoff.write_nothing(layout.BACKBONE)
        return
    say(f"Exporting {backbone.spec.name} to ONNX")
    backbone.save(layout.BACKBONE)
    onnx.save(trace_backbone(backbone), layout.BACKBONE / layout.BACKBONE_GRAPH)


def _backbone(params: Params) -> Backbone | None:
    settings, source = params.backbone, handoff.manifest("source")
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

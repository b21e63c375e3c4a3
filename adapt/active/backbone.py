"""Preparing the backbone: fetching or training it, exporting it, and choosing between int8 and fp32."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from adapt.active.examples import TrainingInputs
from adapt.config.params import SMALL_CNN, Params
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.data.embedding import embed
from adapt.export.agreement import AGREEMENT_FILE, Agreement, Classifier, nearest_class_mean
from adapt.export.backbone import fp32_graph, int8_graph
from adapt.models.backbones import Backbone, pretrained_backbone, small_cnn
from adapt.models.bundle import Bundle
from adapt.training.optimisation import torch_device
from adapt.training.source import trained_small_cnn
from adapt.utils.console import say, warn
from adapt.workspace import layout
from adapt.workspace.fingerprints import weights_path
from adapt.workspace.root import write_nothing
from serve.errors import InputError, ParameterError, UnreadableImage
from serve.inference.images import decode

LEAST_WEIGHTS_FOR_INT8 = 1_000_000
"""A smaller network takes less time than decoding its image."""
CHECKED_IMAGES = 256


def write_backbone(
    folder: Path, params: Params, root: Path, source: Domain | None, target: Domain, revision: str | None
) -> None:
    """Its weights, and the graph that embeds and serves. Relative paths in `params` start at `root`."""
    if target.kind == "features":
        write_nothing(folder)
        return
    backbone = _backbone(params, root, source, revision)
    wants_int8 = _wants_int8(params, backbone)
    backbone.save(folder)
    graph = fp32_graph(backbone)
    if wants_int8:
        # Decided before anything is fitted, so that a model is fitted on the features that it will get.
        sample, fp32 = embed(target.take(_shuffled(target)[:CHECKED_IMAGES]), graph, "cpu")
        _, int8 = embed(sample, quantised := int8_graph(backbone), "cpu")
        classify = _class_means(source, graph) if source else _source_model(weights_path(params, root))
        if _is_accepted(Agreement.of(classify, fp32, int8), params):
            np.savez(folder / AGREEMENT_FILE, allow_pickle=False, fp32=fp32, int8=int8)
            graph = quantised
    shutil.copyfile(graph, folder / layout.BACKBONE_GRAPH)


def _backbone(params: Params, root: Path, source: Domain | None, revision: str | None) -> Backbone:
    settings, path = params.backbone, weights_path(params, root)
    if source is None:
        backbone = Bundle.load(str(path)).backbone
        assert backbone is not None
        return backbone
    if settings.name != SMALL_CNN:
        name = str(path.absolute()) if path.is_dir() else settings.name
        return pretrained_backbone(name, settings.image_size, revision)
    size = small_cnn(settings.image_size).spec.image_size
    source = source.take([row for row in range(len(source)) if _is_readable(source, row, size)])
    classes, examples = source_classes(source), Embedded(source, np.empty((len(source), 0), np.float32))
    pixels = TrainingInputs(torch_device(params.device), size, settings.flip)
    return trained_small_cnn(pixels.source(examples, classes, params.seed), len(classes), size, params.seed)


def _is_readable(images: Domain, row: int, size: int) -> bool:
    try:
        decode(images.file(row).read_bytes(), size)
    except (UnreadableImage, OSError):  # Embedding reports it.
        return False
    return True


def _wants_int8(params: Params, backbone: Backbone) -> bool:
    settings = params.backbone
    if settings.precision == "auto":
        is_large = sum(weight.numel() for weight in backbone.parameters()) >= LEAST_WEIGHTS_FOR_INT8
        return is_large and not settings.finetune and torch_device(params.device).type != "cuda"
    if settings.precision == "int8" and (settings.finetune or params.device == "cuda"):
        raise ParameterError(
            "int8 is for a frozen backbone on a CPU. Set backbone.precision to auto, "
            f"or {'backbone.finetune to false' if settings.finetune else 'device to cpu'}"
        )
    return settings.precision == "int8"


def _is_accepted(agreement: Agreement, params: Params) -> bool:
    if agreement.is_enough:
        say(f"The backbone runs in int8: {agreement}.")
    elif params.backbone.precision == "int8":
        raise InputError(f"int8 is too rough for this backbone: {agreement}. Set backbone.precision to auto")
    else:
        warn(f"the backbone stays in fp32, which is slower: {agreement}")
    return agreement.is_enough


def _class_means(source: Domain, graph: Path) -> Classifier:
    """From a few images of each class."""
    assert source.labels is not None
    each, taken, rows = max(1, CHECKED_IMAGES // len(source_classes(source))), Counter[str](), []
    for row in _shuffled(source):
        taken[source.labels[row]] += 1
        if taken[source.labels[row]] <= each:
            rows.append(row)
    sample, features = embed(source.take(rows), graph, "cpu")
    return nearest_class_mean(features, np.array(sample.labels))


def _source_model(folder: Path) -> Classifier:
    classifier = Bundle.load(str(folder), with_backbone=False).classifier
    return lambda features: classifier(torch.from_numpy(features)).probabilities.argmax(dim=1).numpy()


def _shuffled(domain: Domain) -> list[int]:
    """In an order that follows from the images' content alone."""
    return domain.shuffle(domain.distinct_rows(), seed=0)

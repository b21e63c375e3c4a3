"""The models that are served: a real backbone, under an `auto` head of the largest size."""

from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from adapt.active.algorithm import Algorithm
from adapt.active.exporting import served_head
from adapt.benchmark.serving.load import CLASSES
from adapt.config.params import MethodChoice, SourceTraining
from adapt.data.samples import Features
from adapt.export.archives import build_archives
from adapt.export.assembly import assemble
from adapt.export.backbone import fp32_graph, int8_graph
from adapt.export.tracing import trace_head
from adapt.methods.auto.method import MAX_ANCHORS
from adapt.models.backbones import Backbone
from adapt.training.source import train_source_model
from adapt.training.task import Source, Task
from adapt.workspace import layout
from serve.inference.drift import Reference
from serve.inference.runtime import open_session


def write_workspaces(backbone: Backbone, images: NDArray[np.uint8], folder: Path) -> dict[str, Path]:
    """A workspace that `acclimate serve` can serve, for int8 and for fp32. The two share one head."""
    graphs = {"int8": onnx.load(int8_graph(backbone)), "fp32": onnx.load(fp32_graph(backbone))}
    session = open_session(graphs["int8"].SerializeToString(), "cpu")
    head, pool = _head(session.run(None, {"images": images[:CLASSES]})[0])
    for precision, graph in graphs.items():
        model = assemble(graph, head, [f"class{number:02}" for number in range(CLASSES)], pool, {})
        candidate = folder / precision / layout.CANDIDATE
        candidate.mkdir(parents=True)
        onnx.save(model, folder / precision / layout.MODEL)
        build_archives(folder / precision / layout.MODEL, candidate)
    return {precision: folder / precision for precision in graphs}


def _head(features: NDArray[np.float32]) -> tuple[onnx.ModelProto, Reference]:
    """Its cost depends on sizes alone, so each class is a cloud around one image's features."""
    rng = np.random.default_rng(0)

    def draw(count: int) -> tuple[Features, torch.Tensor]:
        labels = np.arange(count) % CLASSES
        noise = features.std(axis=0) * rng.standard_normal((count, features.shape[1]), np.float32)
        return Features(torch.from_numpy(features[labels % len(features)] + noise)), torch.from_numpy(labels)

    source, (pool, _) = Source(*draw(20 * CLASSES)), draw(MAX_ANCHORS)
    task = Task(CLASSES, source, train_source_model(source, CLASSES, SourceTraining(), 0), pool)
    fitted = Algorithm.of(MethodChoice(name="auto")).fit(task)
    head, reference = served_head(fitted, task)
    return trace_head(head, features.shape[1]), reference

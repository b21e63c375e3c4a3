"""A fitted model's graphs, and what model.onnx will say about it."""

from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import torch

from adapt.active.algorithm import Fitted
from adapt.export.assembly import ABOUT_FILE, About
from adapt.export.parity import check_parity, pytorch_answers
from adapt.export.tracing import trace_head
from adapt.models.backbones import Backbone
from adapt.models.network import Head
from adapt.models.served import Familiarity, ServedHead
from adapt.training.task import Task
from adapt.workspace import layout
from serve.inference.drift import Reference
from serve.utils.files import write_whole

CHECKED_EXAMPLES = 8


@torch.no_grad()
def served_head(model: Fitted, task: Task, review_below: float = 0.0) -> tuple[ServedHead, Reference]:
    """The head to serve, and the pool that its inputs will be compared with."""
    pool = model.features[: task.sample_size]
    familiarity = Familiarity(pool)
    others = familiarity(pool[len(familiarity.landmarks) :]).cpu().numpy()
    reference = Reference.of(model.evidence.embedding[: task.sample_size].cpu().numpy(), others)
    return ServedHead(model.head, review_below, familiarity), reference


def write_graphs(head: Head | ServedHead, model: Fitted, task: Task, folder: Path) -> None:
    """The head and, if it was fine-tuned, the backbone. Each is checked against PyTorch."""
    graph = trace_head(head, model.features.shape[1]).SerializeToString()
    check_parity(graph, pytorch_answers(head, model.features[:CHECKED_EXAMPLES].cpu().numpy()))
    write_whole(folder / layout.HEAD_GRAPH, graph)
    if task.finetune:
        from adapt.export.backbone import checked_graph  # It is slow to import.

        write_whole(folder / layout.BACKBONE_GRAPH, checked_graph(cast(Backbone, model.backbone)))


def write_about(
    folder: Path, classes: list[str], columns: list[str], pool: Reference, **provenance: Any
) -> None:
    about = About(
        classes=classes,
        columns=columns,
        pool=pool,
        provenance={"acclimate": version("acclimate"), **provenance},
    )
    write_whole(folder / ABOUT_FILE, about.model_dump_json())

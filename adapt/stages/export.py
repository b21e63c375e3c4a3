"""Joins backbone and head into one ONNX file, which is written only if it answers as PyTorch does."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from adapt import layout
from adapt.config import Params
from adapt.console import say
from adapt.export.assembly import assemble
from adapt.export.parity import check_parity
from adapt.files import atomic
from adapt.models.backbones import read_spec
from adapt.run_record import RunRecord


def run(params: Params) -> None:
    record = RunRecord.load(layout.RUN)
    graphs = (folder / layout.BACKBONE_GRAPH for folder in (layout.FINAL, layout.BACKBONE))
    backbone = next((onnx.load(graph) for graph in graphs if graph.exists()), None)
    provenance = {
        "acclimate": version("acclimate"),
        "method": params.method.model_dump(),
        "seed": params.seed,
        "labels": len(record.answers),
        "simulated": record.simulated,
        "backbone": _backbone_name() if backbone else None,
        "finetune": params.backbone.finetune,
    }
    model = assemble(backbone, onnx.load(layout.FINAL / layout.HEAD_GRAPH), record.classes, provenance)
    graph = model.SerializeToString()
    largest = check_parity(graph, dict(np.load(layout.PARITY_SAMPLE)))
    with atomic(layout.MODEL) as temporary:
        temporary.write_bytes(graph)
    say(
        f"Wrote {layout.MODEL} ({len(graph) / 1e6:.1f} MB). It differs from PyTorch by at most {largest:.1e}."
    )


def _backbone_name() -> str:
    """A local folder's path would tell the model's users about this machine."""
    name = read_spec(layout.BACKBONE).name
    return Path(name).name if Path(name).is_absolute() else name

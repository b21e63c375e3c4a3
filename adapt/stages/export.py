"""Joins backbone and head into one ONNX file, which is written only if it answers as PyTorch does."""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from adapt.config.params import Params
from adapt.export.agreement import by_head, measure_agreement
from adapt.export.assembly import assemble
from adapt.export.parity import check_batches, check_parity
from adapt.models.backbones import read_spec
from adapt.utils.console import say, warn
from adapt.workspace import layout
from adapt.workspace.layout import FP32_GRAPH, SERVED_GRAPH
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.inference.drift import Reference
from serve.utils.files import write_whole


def run(params: Params) -> None:
    record = RunRecord.load(layout.RUN)
    graphs = (folder / layout.BACKBONE_GRAPH for folder in (layout.FINAL, layout.BACKBONE))
    backbone = next((onnx.load(graph) for graph in graphs if graph.exists()), None)
    head, is_int8 = onnx.load(layout.FINAL / layout.HEAD_GRAPH), FP32_GRAPH.exists()
    provenance = {
        "acclimate": version("acclimate"),
        "method": params.method.model_dump(),
        "seed": params.seed,
        "labels": len(record.answers),
        "simulated": record.simulated,
        "backbone": _backbone_name() if backbone else None,
        "finetune": params.backbone.finetune,
        "precision": "int8" if is_int8 else "fp32",
        "agreement": _agreement(head) if is_int8 else None,
    }
    pool = Reference.model_validate_json(layout.POOL_REFERENCE.read_bytes())
    graph = fp32 = assemble(backbone, head, record.classes, pool, provenance).SerializeToString()
    expected = dict(np.load(layout.PARITY_SAMPLE))
    if is_int8:
        fp32 = assemble(onnx.load(FP32_GRAPH), head, record.classes, pool, provenance).SerializeToString()
        check_batches(graph, expected["inputs"])
    largest = check_parity(fp32, expected)
    write_whole(layout.MODEL, graph)
    say(
        f"Wrote {layout.MODEL} ({len(graph) / 1e6:.1f} MB). "
        f"{'Its fp32 form' if is_int8 else 'It'} differs from PyTorch by at most {largest:.1e}."
    )


def _agreement(head: onnx.ModelProto) -> dict[str, float]:
    """The `backbone` stage's check again, now with the adapted model's own labels and today's target."""
    agreement = measure_agreement(by_head(head), Workspace().target().domain, FP32_GRAPH, SERVED_GRAPH)
    if agreement.is_enough:
        say(f"With the adapted model, {agreement}.")
    else:
        warn(f"with the adapted model, {agreement}; compare its figures with `backbone.precision: fp32`")
    return agreement._asdict()


def _backbone_name() -> str:
    """A local folder's path would tell the model's users about this machine."""
    name = read_spec(layout.BACKBONE).name
    return Path(name).name if Path(name).is_absolute() else name

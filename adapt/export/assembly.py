"""One ONNX file out of a backbone's graph and a head's. It needs no PyTorch."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper
from pydantic import BaseModel

from adapt.export import BACKBONE_GRAPH, HEAD_GRAPH
from adapt.export.agreement import AGREEMENT_FILE, Agreement
from adapt.utils.console import warn
from serve.inference.drift import Reference
from serve.inference.metadata import Metadata
from serve.inference.resizing import STRETCH
from serve.inference.runtime import open_session
from serve.utils.files import write_whole

JOINT = "features"
ABOUT_FILE = "about.json"


class About(BaseModel, frozen=True):
    """What the fit contributes to the model's metadata."""

    classes: list[str]
    columns: list[str]
    pool: Reference
    provenance: dict[str, Any]


def export_model(fitted: Path, frozen: Path, path: Path) -> None:
    """Join the head in the folder `fitted` to its fine-tuned backbone, or else to the one in `frozen`."""
    about = About.model_validate_json((fitted / ABOUT_FILE).read_bytes())
    head = onnx.load(fitted / HEAD_GRAPH)
    folder = fitted if (fitted / BACKBONE_GRAPH).exists() else frozen
    backbone = onnx.load(folder / BACKBONE_GRAPH) if (folder / BACKBONE_GRAPH).exists() else None
    agreement = _agreement(head, folder / AGREEMENT_FILE) if (folder / AGREEMENT_FILE).exists() else None
    provenance = about.provenance | {"precision": "int8" if agreement else "fp32", "agreement": agreement}
    model = assemble(backbone, head, about.classes, about.pool, provenance, about.columns)
    write_whole(path, model.SerializeToString())


def assemble(
    backbone: onnx.ModelProto | None,
    head: onnx.ModelProto,
    classes: list[str],
    pool: Reference,
    provenance: dict[str, Any],
    columns: Sequence[str] = (),
) -> onnx.ModelProto:
    """The whole model. Its version is a hash of the graph and the names, so equal models share one."""
    model = head if backbone is None else _join(backbone, head)
    resize = (
        None
        if backbone is None
        else {one.key: one.value for one in backbone.metadata_props}.get("resize", STRETCH)
    )
    digest = hashlib.sha256(model.graph.SerializeToString())
    digest.update(json.dumps([*classes, *columns, resize]).encode())
    metadata = Metadata(
        model_version=digest.hexdigest()[:12],
        classes=classes,
        input="features" if backbone is None else "images",
        input_size=model.graph.input[0].type.tensor_type.shape.dim[1].dim_value,
        resize=resize,
        columns=list(columns),
        pool=pool,
        provenance=provenance,
    )
    helper.set_model_props(model, metadata.to_properties())
    return model


def _join(backbone: onnx.ModelProto, head: onnx.ModelProto) -> onnx.ModelProto:
    front = compose.add_prefix_graph(backbone.graph, "backbone/", rename_inputs=False, rename_outputs=False)
    graph = compose.merge_graphs(front, head.graph, [(JOINT, JOINT)], name="acclimate", doc_string="")
    return helper.make_model(graph, opset_imports=backbone.opset_import, ir_version=backbone.ir_version)


def _agreement(head: onnx.ModelProto, sample: Path) -> dict[str, float]:
    """The int8 check again, now with the adapted model's own labels, of which unknown is one."""
    session = open_session(head.SerializeToString(), "cpu")
    with np.load(sample) as features:
        agreement = Agreement.of(lambda rows: session.run(["label"], {JOINT: rows})[0], **features)
    if not agreement.is_enough:
        warn(f"with the adapted model, {agreement}. Compare its figures with `backbone.precision: fp32`.")
    return agreement._asdict()

"""A backbone's checked graphs. They depend on its weights alone, so each is made once and cached."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import onnx

from adapt.data.cache import cache_dir
from adapt.export.calibration import calibration_images
from adapt.export.parity import check_backbone, check_batches
from adapt.export.quantisation import quantise
from adapt.export.tracing import trace_backbone
from adapt.models.backbones import Backbone
from adapt.utils.console import say
from adapt.utils.once import code_fingerprint, fingerprint, forget_unused, made_once

PARITY_IMAGES = 4
DAYS_KEPT = 30
"""Each upgrade and each tuning leaves another graph in the cache, of up to 2 GB."""
EXPORTERS = ("torch", "onnxscript", "timm", "transformers")


def checked_graph(backbone: Backbone) -> bytes:
    """The fp32 graph, if it computes the features that PyTorch does."""
    graph = trace_backbone(backbone).SerializeToString()
    largest = check_backbone(graph, backbone, calibration_images(backbone.spec.image_size)[:PARITY_IMAGES])
    say(f"The exported backbone differs from PyTorch by at most {largest:.1e}.")
    return graph


def fp32_graph(backbone: Backbone) -> Path:
    def write(path: Path) -> None:
        say(f"Exporting {backbone.spec.name} to ONNX")
        forget_unused(path.parent, DAYS_KEPT)
        path.write_bytes(checked_graph(backbone))

    return made_once(cache_dir() / "graphs-v1" / f"{_key(backbone)}.onnx", write)


def int8_graph(backbone: Backbone) -> Path:
    fp32 = fp32_graph(backbone)

    def write(path: Path) -> None:
        images = calibration_images(backbone.spec.image_size)
        graph = quantise(onnx.load(fp32), images).SerializeToString()
        check_batches(graph, images[:PARITY_IMAGES])
        path.write_bytes(graph)

    return made_once(fp32.with_suffix(".int8.onnx"), write)


def _key(backbone: Backbone) -> str:
    weights = hashlib.sha256()
    for tensor in backbone.state_dict().values():
        weights.update(tensor.cpu().numpy().tobytes())
    return fingerprint(
        weights.hexdigest(),
        backbone.spec.model_dump(exclude={"name", "revision"}),
        code_fingerprint("adapt.export", "adapt.models"),
        [version(name) for name in EXPORTERS],
    )

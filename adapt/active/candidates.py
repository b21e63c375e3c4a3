"""The backbones that a run may use: fetching or training each, and its graph."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from adapt.active.examples import TrainingInputs
from adapt.config.params import LAYERS, SMALL_CNN, Params
from adapt.data.domains import Domain, source_classes
from adapt.data.embedded import Embedded
from adapt.models.backbones import Backbone, pretrained_backbone, small_cnn
from adapt.training.optimisation import seeded, torch_device
from adapt.training.source import trained_small_cnn
from adapt.workspace.fingerprints import weights_path
from serve.errors import ParameterError, UnreadableImage
from serve.inference.images import decode

LEAST_WEIGHTS_FOR_INT8 = 1_000_000
"""A smaller network takes less time than decoding its image."""


class Candidates:
    """Each is made once. Relative paths start at `root`, and `revisions` pin Hugging Face names."""

    def __init__(
        self, params: Params, source: Domain | None, root: Path, revisions: Mapping[str, str]
    ) -> None:
        self._params, self._source, self._root, self._revisions = params, source, root, revisions
        self._networks: dict[str, Backbone] = {}
        self._graphs: dict[str, Path] = {}

    def network(self, name: str) -> Backbone:
        if name not in self._networks:
            with seeded(0):  # Building a network draws random numbers, even if its weights are then loaded.
                self._networks[name] = self._made(name)
        return self._networks[name]

    def graph(self, name: str) -> Path:
        """The one that is served, unless int8 fails its check."""
        if name not in self._graphs:
            network = self.network(name)
            self._graphs[name] = graph_of(network, wants_int8(self._params, network))
        return self._graphs[name]

    def _made(self, name: str) -> Backbone:
        size, path = self._params.image_size, weights_path(name, self._root)
        if name.endswith(LAYERS):
            return with_layers(self.network(name.removesuffix(LAYERS)))
        if name != SMALL_CNN:
            return pretrained_backbone(
                str(path.absolute()) if path.is_dir() else name, size, self._revisions.get(name)
            )
        if (source := self._source) is None:
            raise ParameterError(
                f"{SMALL_CNN} is trained on the source's images; give a source, or another backbone"
            )
        params, size = self._params, small_cnn(size).spec.image_size
        source = source.take([row for row in range(len(source)) if _is_readable(source, row, size)])
        classes, examples = source_classes(source), Embedded(source, np.empty((len(source), 0), np.float32))
        pixels = TrainingInputs(torch_device(params.device), size, params.backbone.flip)
        return trained_small_cnn(
            pixels.source(examples, classes, params.seed), len(classes), size, params.seed
        )


def graph_of(backbone: Backbone, int8: bool) -> Path:
    from adapt.export.backbone import fp32_graph, int8_graph  # It takes seconds to import.

    return (int8_graph if int8 else fp32_graph)(backbone)


def with_layers(backbone: Backbone) -> Backbone:
    from adapt.export.calibration import calibration_images

    return backbone.with_layers(torch.from_numpy(calibration_images(backbone.spec.image_size)))


def wants_int8(params: Params, backbone: Backbone, is_imported: bool = False) -> bool:
    precision, is_trained = params.backbone.precision, params.tunes_every_fit
    if precision == "auto":
        is_large = sum(weight.numel() for weight in backbone.parameters()) >= LEAST_WEIGHTS_FOR_INT8
        # The baseline of a user's own model must give that model's very answers.
        is_baseline = is_imported and params.method.name == "source-only"
        return is_large and not (is_trained or is_baseline) and torch_device(params.device).type != "cuda"
    if precision == "int8" and (is_trained or params.device == "cuda"):
        raise ParameterError(
            "int8 is for a frozen backbone on a CPU. Set backbone.precision to auto, "
            f"or {'backbone.finetune to false' if is_trained else 'device to cpu'}"
        )
    return precision == "int8"


def _is_readable(images: Domain, row: int, size: int) -> bool:
    try:
        decode(images.file(row).read_bytes(), size)
    except (UnreadableImage, OSError):  # Embedding reports it.
        return False
    return True

"""What a saved backbone says about itself. Reading it needs no PyTorch."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from adapt.config.params import LAYERS
from serve.inference.resizing import STRETCH
from serve.utils.formats import refuse_newer

FORMAT_VERSION = 2
SPEC_FILE = "backbone.json"


class Layers(BaseModel, frozen=True):
    """Features from several blocks of a transformer: each one's first token, and the mean of the others."""

    blocks: list[int]
    centre: list[float]
    scales: list[float]
    """With `centre`, one for each token taken, so that all vary about as much between photographs."""


class BackboneSpec(BaseModel, frozen=True):
    """Enough to build the network again with no download. Each default is what format 1 did."""

    name: str
    revision: str | None = None
    """The Hugging Face commit that the weights came from; None for a folder."""
    library: Literal["timm", "transformers", "torchvision", "onnx", "small-cnn"]
    config: dict[str, Any] = {}
    image_size: int
    resize: str = STRETCH
    channels: Literal["RGB", "BGR"] = "RGB"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    """The network takes (value / 255 − mean) / std, with all three in the order of `channels`."""
    layers: Layers | None = None
    """None takes the pooled output."""
    reads_text: bool = False
    """Whether the published model also encodes text, in the space of the pooled output."""

    @property
    def title(self) -> str:
        """Its name, without a local folder's path, which would tell a model's users about this machine."""
        return (Path(self.name).name if Path(self.name).is_absolute() else self.name) + LAYERS * bool(
            self.layers
        )

    def save(self, folder: Path) -> None:
        values = {"format_version": FORMAT_VERSION, **self.model_dump()}
        (folder / SPEC_FILE).write_text(json.dumps(values, indent=2), encoding="utf-8")


def read_spec(folder: Path) -> BackboneSpec:
    values = json.loads((folder / SPEC_FILE).read_bytes())
    refuse_newer(folder / SPEC_FILE, values["format_version"], FORMAT_VERSION)
    return BackboneSpec.model_validate(values)

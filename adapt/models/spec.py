"""What a saved backbone says about itself. Reading it needs no PyTorch."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

SPEC_FILE = "backbone.json"


class BackboneSpec(BaseModel, frozen=True):
    """Enough to build the network again with no download."""

    format_version: Literal[1] = 1
    name: str
    revision: str | None = None
    """The Hugging Face commit that the weights came from; None for a folder."""
    library: Literal["timm", "transformers", "small-cnn"]
    config: dict[str, Any] = {}
    image_size: int
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


def read_spec(folder: Path) -> BackboneSpec:
    return BackboneSpec.model_validate_json((folder / SPEC_FILE).read_bytes())

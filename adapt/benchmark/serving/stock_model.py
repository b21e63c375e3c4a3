"""The model file of the stock archive. TorchServe's worker imports it beside the backbone's files."""

from pathlib import Path

from torch import Tensor, nn

from adapt.benchmark.serving.load import CLASSES
from adapt.models.backbones import load_backbone


class Eager(nn.Module):
    """The backbone under a linear head."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = load_backbone(Path())
        if self.backbone.spec.library == "transformers":
            # PyTorch's fused attention where there is one, as transformers has it by default.
            self.backbone.network.set_attn_implementation("sdpa")  # type: ignore[operator]
        self.head = nn.Linear(self.backbone(self.backbone.blank_images(1)).shape[1], CLASSES)

    def forward(self, normalised: Tensor) -> Tensor:
        pixels = normalised * self.backbone.std + self.backbone.mean
        return self.head(self.backbone(pixels.permute(0, 2, 3, 1)))

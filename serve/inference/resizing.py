"""How a picture becomes a model's square. The rule travels in the model's metadata."""

import re
from typing import NamedTuple, Self

from PIL import Image

from serve.errors import InputError

STRETCH = "stretch-bicubic"
FILTERS = {"bicubic": Image.Resampling.BICUBIC, "bilinear": Image.Resampling.BILINEAR}


class Resize(NamedTuple):
    crop: float | None
    """The share of the shorter side that is kept, around the middle. None stretches the whole picture."""
    method: str

    def __str__(self) -> str:
        return f"crop-{self.crop:.6g}-{self.method}" if self.crop else f"stretch-{self.method}"

    @classmethod
    def parse(cls, rule: str) -> Self:
        if not (found := re.fullmatch(rf"(?:stretch|crop-([\d.]+))-({'|'.join(FILTERS)})", rule)):
            raise InputError(f"the model's resize rule {rule!r} is not known here; upgrade Acclimate")
        return cls(float(found[1]) if found[1] else None, found[2])

    def shorter_side(self, size: int) -> int:
        """Of the picture before it is cropped."""
        return max(int(size / (self.crop or 1) + 1e-3), size)

    def apply(self, picture: Image.Image, size: int) -> Image.Image:
        """A crop rounds as torchvision's Resize and CenterCrop do, and resizes only what it keeps."""
        if not self.crop:
            return picture.resize((size, size), FILTERS[self.method])
        short = self.shorter_side(size)
        (left, right), (top, bottom) = (
            _middle(side, short * side // min(picture.size), size) for side in picture.size
        )
        return picture.resize((size, size), FILTERS[self.method], (left, top, right, bottom))


def _middle(side: int, resized: int, size: int) -> tuple[float, float]:
    start = round((resized - size) / 2)
    return start * side / resized, (start + size) * side / resized

"""Image files to pixels. Training and serving both call this, so they see the same pixels."""

import io
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from serve.errors import InputError

register_heif_opener()

RESIZE_RULE = "stretch-bicubic"
MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM")

# Pillow's own guard only warns at first, and would speak before ours.
Image.MAX_IMAGE_PIXELS = None


class UnreadableImage(InputError):
    """The bytes are not a whole image in a supported format."""


def decode(data: bytes, size: int) -> NDArray[np.uint8]:
    """The image as a person sees it (upright, RGB, on white), stretched to `size` × `size` × 3."""
    if not data:
        raise UnreadableImage("the file is empty")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnreadableImage(
                    f"{image.width}×{image.height} is over the limit of {MAX_PIXELS:,} pixels; scale it down"
                )
            # A JPEG can be decoded at a fraction of its size, several times faster.
            image.draft("RGB", (math.ceil(1.5 * size),) * 2)
            upright = _as_rgb(ImageOps.exif_transpose(image))
            return np.asarray(upright.resize((size, size), Image.Resampling.BICUBIC))
    except UnreadableImage:
        raise
    except UnidentifiedImageError:
        raise UnreadableImage(f"not an image in a supported format ({', '.join(FORMATS)})") from None
    except Exception as error:  # Decoders raise many types on damaged files.
        raise UnreadableImage(f"the image is damaged or cut short ({error})") from None


def looks_like_image(path: Path) -> bool:
    """Whether the file starts like an image in a supported format, whatever its name. Decodes nothing."""
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Exception:  # As in `decode`.
        return False


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey at 255 and not scale it.
        image = Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")

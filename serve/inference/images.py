"""Image files to pixels. Training and serving both call this, so they see the same pixels."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from pillow_heif import register_heif_opener

from serve.errors import UnreadableImage

register_heif_opener()

RESIZE_RULE = "stretch-bicubic"
MAX_PIXELS = 64_000_000
"""A few kilobytes of PNG can fill them, at 4 bytes each."""
MAX_JPEG_PIXELS = 120_000_000
"""A JPEG is decoded at a fraction of its size."""
MAX_SIDE = 65_535
"""The resize keeps 32 bytes for each pixel of a side, so a thin image could take more than a square one."""
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM")
CHANNELS = (1, 3, 4)

# From an EXIF orientation to the turn that undoes it.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's own guard only warns at first, and would speak before ours.
Image.MAX_IMAGE_PIXELS = None


def decode(data: bytes, size: int) -> NDArray[np.uint8]:
    """The image as a person sees it, stretched to `size` × `size` × 3."""
    if not data:
        raise UnreadableImage("the file is empty")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            _check_size(image)
            # A JPEG can be decoded at a fraction of its size, several times faster.
            image.draft("RGB", (math.ceil(1.5 * size),) * 2)
            return _resized(image, size)
    except UnreadableImage:
        raise
    except UnidentifiedImageError:
        raise UnreadableImage(f"not an image in a supported format ({', '.join(FORMATS)})") from None
    except Exception as error:  # Decoders raise many types on damaged files.
        raise UnreadableImage(f"the image is damaged or cut short ({error})") from None


def from_pillow(image: Image.Image, size: int) -> NDArray[np.uint8]:
    """As `decode`, for an image that the caller has opened or made."""
    try:
        # `decode` reads a JPEG at a fraction of its size, which changes the pixels slightly. Match it.
        if (
            isinstance(image, JpegImageFile)
            and image.tile
            and image.fp
            and not (image.tell() or image.decoderconfig)
        ):
            image.fp.seek(0)
            return decode(image.fp.read(), size)
        return _resized(image, size)
    except UnreadableImage:
        raise
    except Exception as error:  # As in `decode`.
        raise UnreadableImage(f"the image is closed, damaged or cut short ({error})") from None


def from_array(pixels: NDArray[Any], size: int) -> NDArray[np.uint8]:
    """As `decode`, for H×W, H×W×C or C×H×W pixels in grey, RGB or RGBA."""
    if pixels.ndim == 3 and pixels.shape[2] not in CHANNELS and pixels.shape[0] in CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if (
        pixels.dtype.kind not in "buif"
        or pixels.ndim < 2
        or pixels.shape[2:] not in [(), (3,), (4,)]
        or not pixels.size
    ):
        raise UnreadableImage(
            f"an array of {pixels.dtype} with the shape {pixels.shape} is not an image; "
            "give H×W, H×W×3 or H×W×4 numbers"
        )
    if pixels.dtype != np.uint8:
        white = 65535 if pixels.dtype == np.uint16 else 1 if pixels.max() <= 1 else 255
        pixels = np.rint(pixels.clip(0, white) * (255 / white)).astype(np.uint8)
    return _resized(Image.fromarray(pixels), size)


def _resized(image: Image.Image, size: int) -> NDArray[np.uint8]:
    return np.asarray(as_seen(image).resize((size, size), Image.Resampling.BICUBIC))


def as_seen(image: Image.Image) -> Image.Image:
    """Upright, in RGB, and on white."""
    return _as_rgb(_upright(image))


def looks_like_image(path: Path) -> bool:
    """Whether the file starts like an image in a supported format, whatever its name. Decodes nothing."""
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Exception:  # As in `decode`.
        return False


def _check_size(image: Image.Image) -> None:
    """From the header alone."""
    width, height = image.size
    limit = MAX_JPEG_PIXELS if isinstance(image, JpegImageFile) else MAX_PIXELS
    if width * height > limit:
        raise UnreadableImage(f"{width}×{height} is over the limit of {limit:,} pixels; scale it down")
    if max(width, height) > MAX_SIDE:
        raise UnreadableImage(f"{width}×{height} is over the limit of {MAX_SIDE:,} a side; scale it down")


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and so fails on one that a camera got wrong."""
    image.load()  # A TIFF turns itself here, and drops its tag.
    try:
        turn = _TURNS[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:  # No turn, or damaged tags beside whole pixels.
        return image
    return image.transpose(turn)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" and np.asarray(image).max() <= 1:
        # Pillow takes white to be 255, and would make such an image black.
        image = Image.fromarray(np.asarray(image) * 255)
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey at 255 and not scale it.
        image = Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / np.float32(257)).astype(np.uint8))
    if image.has_transparency_data:
        image, sheet = _in_mode(image, "RGBA"), Image.new("RGB", image.size, "white")
        sheet.paste(image, mask=image)
        return sheet
    return _in_mode(image, "RGB")


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    """`convert` copies an image that is in that mode already."""
    return image if image.mode == mode else image.convert(mode)

"""Image files to pixels. Training and serving both call this, so they see the same pixels."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, TILELENGTH, TILEWIDTH, TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile
from pillow_heif import HeifImageFile, register_heif_opener

from serve.errors import UnreadableImage
from serve.inference.pixels import as_seen
from serve.inference.resizing import STRETCH, Resize

register_heif_opener()

DECODER_VERSION = 2
"""Raise it whenever some file decodes to other pixels, so that cached features are computed again."""
MAX_PIXELS = 64_000_000
"""A few kilobytes of PNG can fill them, at 4 bytes each."""
MAX_JPEG_PIXELS = 120_000_000
"""A JPEG is decoded at a fraction of its size."""
MAX_SIDE = 65_535
"""The resize keeps 32 bytes for each pixel of a side, so a thin image could take more than a square one."""
USUAL_TILE_PIXELS = 4096**2
"""A TIFF's tiles may be this large however small the image is."""


class _TooLarge(UnreadableImage):
    pass


class _Limited:
    """Checks a size as soon as a Pillow reader stores it in `_size`.

    A check after `Image.open` would be too late, since the readers of animations fill a frame while they
    open. Pillow's own limit is one setting for the whole process, and so is not ours to change.
    """

    @property
    def _size(self) -> tuple[int, int]:
        return self._checked_size

    @_size.setter
    def _size(self, size: tuple[int, int]) -> None:
        width, height = self._checked_size = size
        limit = MAX_JPEG_PIXELS if isinstance(self, JpegImageFile) else MAX_PIXELS
        if width * height > limit:
            raise _TooLarge(f"{width}×{height} is over the limit of {limit:,} pixels; scale it down")
        if max(size) > MAX_SIDE:
            raise _TooLarge(f"{width}×{height} is over the limit of {MAX_SIDE:,} a side; scale it down")


_READERS: dict[str, type[ImageFile]] = {
    str(reader.format): type(reader.__name__, (_Limited, reader), {})
    for reader in (
        *(JpegImageFile, PngImageFile, WebPImageFile, TiffImageFile, BmpImageFile),
        *(GifImageFile, HeifImageFile, AvifImageFile, PpmImageFile),
    )
}
FORMATS = tuple(_READERS)


def decode(data: bytes, size: int, rule: str = STRETCH) -> NDArray[np.uint8]:
    """The image as a person sees it, made `size` × `size` × 3 by the resize rule."""
    return _resized(read_picture(data, math.ceil(1.5 * size / (Resize.parse(rule).crop or 1))), size, rule)


def read_picture(data: bytes, least_side: int) -> Image.Image:
    """The image as a person sees it, in RGB. A JPEG may be shrunk towards `least_side`, which is faster."""
    if not data:
        raise UnreadableImage("the file is empty")
    with _explaining_failure(), _open(io.BytesIO(data)) as image:
        image.draft("RGB", (least_side, least_side))
        return as_seen(image)


def from_pillow(image: Image.Image, size: int, rule: str = STRETCH) -> NDArray[np.uint8]:
    """As `decode`, for an image that the caller has opened or made."""
    with _explaining_failure():
        # While the pixels are unread, the file itself gives exactly what its path would.
        if isinstance(image, JpegImageFile | PngImageFile | TiffImageFile | HeifImageFile) and image.fp:
            unread = image.tile or isinstance(image, HeifImageFile)
            if unread and not image.tell() and not image.decoderconfig:
                image.fp.seek(0)
                return decode(image.fp.read(), size, rule)
        return _resized(as_seen(image), size, rule)


def format_of(data: bytes) -> str | None:
    """The supported format whose signature `data` starts with."""
    prefix = data[:16].ljust(16)  # Some of Pillow's checks read past the end of a shorter one.
    return next((name for name in FORMATS if (accepts := Image.OPEN[name][1]) and accepts(prefix)), None)


def looks_like_image(path: Path) -> bool:
    """Whether the file has the header of an image in a supported format, whatever its name."""
    try:
        with _explaining_failure(), path.open("rb") as file:
            _open(file)
    except UnreadableImage as error:
        return isinstance(error, _TooLarge)
    return True


def _open(file: IO[bytes]) -> ImageFile:
    if not (name := format_of(file.read(16))):
        raise UnreadableImage(f"not an image in a supported format ({', '.join(FORMATS)})")
    file.seek(0)
    image = _READERS[name](file)
    if isinstance(image, TiffImageFile):
        _check_tiles(image)
        _correct_layout(image)
    return image


def _check_tiles(image: TiffImageFile) -> None:
    """libtiff decodes a whole tile, however little of it lies within the image."""
    width, height = (int(image.tag_v2.get(tag, 0)) for tag in (TILEWIDTH, TILELENGTH))
    if width * height > max(USUAL_TILE_PIXELS, 2 * image.width * image.height):
        raise _TooLarge(f"its tiles of {width}×{height} are far larger than the image; save it again")


def _correct_layout(image: TiffImageFile) -> None:
    """Pillow reads two kinds of TIFF as noise, because it mistakes how their bytes are laid out."""
    if image.use_load_libtiff:  # It has put big-endian values into this machine's order already.
        layouts = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}
    elif image.mode.startswith("RGB") and 16 in image.tag_v2.get(
        BITSPERSAMPLE, ()
    ):  # Separate colour planes.
        layouts = {plane: f"{plane};16{'B' if image.tag_v2.prefix == b'MM' else 'L'}" for plane in "RGBA"}
    else:
        return
    for index, tile in enumerate(image.tile):
        layout, *rest = tuple(tile.args or ())
        image.tile[index] = tile._replace(args=(layouts.get(layout, layout), *rest))


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        limit = min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS))
        raise _TooLarge(f"the image is over the limit of {limit:,} pixels; scale it down") from None
    except Exception as error:  # Decoders raise many types on damaged files.
        raise UnreadableImage(
            f"the image is damaged or cut short, or of an unsupported kind ({error})"
        ) from None


def _resized(picture: Image.Image, size: int, rule: str) -> NDArray[np.uint8]:
    return np.asarray(Resize.parse(rule).apply(picture, size))

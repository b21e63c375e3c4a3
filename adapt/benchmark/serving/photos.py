"""The images that are sent, and what decoding them costs."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from adapt.benchmark.serving.load import durations
from adapt.data.folders import find_images
from serve.errors import InputError, UnreadableImage
from serve.inference.images import decode

COUNT = 64
SIDE = 224
"""The input size of TorchServe's stock handler."""
SMALL, PHONE = (400, 300), (4000, 3000)


class PhonePhoto(NamedTuple):
    megabytes: float
    ours_ms: float
    full_ms: float
    full_and_resize_ms: float


def choose(folder: Path | None) -> list[bytes]:
    """Up to COUNT files from all over `folder` or, with none, generated JPEGs."""
    if folder is None:
        return [generated(SMALL, seed) for seed in range(COUNT)]
    files = find_images(folder)
    if len(files) < 2:
        raise InputError(f"{folder} holds fewer than two images; give another folder, or leave out --images")
    return [_read(files[row]) for row in np.linspace(0, len(files) - 1, min(COUNT, len(files)), dtype=int)]


def generated(size: tuple[int, int], seed: int) -> bytes:
    """Noise at several scales, the finer the fainter, so that it compresses about as a photo does."""
    rng = np.random.default_rng(seed)
    photo = Image.new("RGB", size, "grey")
    for grain, weight in ((100, 0.8), (25, 0.3), (5, 0.15), (2, 0.08)):
        noise = rng.integers(0, 256, (size[1] // grain, size[0] // grain, 3), np.uint8)
        photo = Image.blend(photo, Image.fromarray(noise).resize(size, Image.Resampling.BILINEAR), weight)
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=90)
    return file.getvalue()


def decoding_ms(photos: Sequence[bytes]) -> float:
    return _median_ms(lambda photo: decode(photo, SIDE), photos)


def phone_photo() -> PhonePhoto:
    def full(photo: bytes) -> Image.Image:
        image = Image.open(io.BytesIO(photo))
        image.load()
        return image

    copies = [generated(PHONE, 0)] * 7
    return PhonePhoto(
        len(copies[0]) / 1e6,
        decoding_ms(copies),
        _median_ms(full, copies),
        _median_ms(lambda photo: full(photo).resize((SIDE, SIDE), Image.Resampling.BICUBIC), copies),
    )


def _read(file: Path) -> bytes:
    photo = file.read_bytes()
    try:
        decode(photo, SIDE)
    except UnreadableImage as error:
        raise InputError(f"{file}: {error}; move it out of the folder") from None
    return photo


def _median_ms(work: Callable[[bytes], object], photos: Sequence[bytes]) -> float:
    return 1000 * float(np.median(durations(work, photos)))

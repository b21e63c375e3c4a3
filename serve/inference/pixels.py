"""From a decoded image, of any depth and colour mode, to the 8-bit RGB picture that a person sees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngImageFile

from serve.errors import UnreadableImage

CHANNELS = (1, 3, 4)
SAMPLE = 1_000_000
"""About this many values are looked at to find an image's range."""

Range = tuple[float, float]
"""The values of black and white."""

_SENSOR_WHITES = [2**bits - 1 for bits in (8, 10, 12)]
_FRACTIONAL_RANGES = [(0, 1), (-1, 1)]
_WHOLE_RANGES = [(0, 2**bits - 1) for bits in (8, 16, 32)] + [(-(2**bits), 2**bits - 1) for bits in (15, 31)]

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
# The values of TIFF's tags SampleFormat and PhotometricInterpretation.
_UNSIGNED, _SIGNED, _WHITE_IS_ZERO = (1,), (2,), 0


def as_seen(image: Image.Image) -> Image.Image:
    """Upright, in 8-bit RGB, and on white where it is transparent."""
    keyed = _keyed_pixels(image)
    image.load()  # A TIFF turns itself here, and drops its tag.
    picture = _in_8_bits(image)
    if keyed is not None:
        picture = picture.convert("RGB")
        picture.paste("white", mask=Image.fromarray(keyed))
    elif picture.has_transparency_data:
        layer = _in_mode(_in_mode(picture, "LA") if picture.mode == "La" else picture, "RGBA")
        picture = Image.new("RGB", layer.size, "white")
        picture.paste(layer, mask=layer)
    return _in_mode(picture if (turn := _turn(image)) is None else picture.transpose(turn), "RGB")


def image_of(values: NDArray[Any]) -> Image.Image:
    """An array of H×W, H×W×C or C×H×W values, in grey, RGB or RGBA."""
    shape = values.shape
    if values.ndim == 3 and shape[2] not in CHANNELS and shape[0] in CHANNELS:
        values = np.moveaxis(values, 0, 2)
    if values.shape[2:] == (1,):
        values = values[..., 0]
    shaped = values.size and values.ndim > 1 and values.shape[2:] in [(), (3,), (4,)]
    if not shaped or values.dtype.kind not in "buif":
        raise UnreadableImage(
            f"an array of {values.dtype} with the shape {shape} is not an image; "
            "give H×W, H×W×3 or H×W×4 numbers"
        )
    if not (limits := _range_of(values)):
        raise UnreadableImage(
            f"the array's values run from {np.nanmin(values):.3g} to {np.nanmax(values):.3g}; give pixels "
            "from 0 to 255 or from 0 to 1, without subtracting a mean or dividing by a deviation"
        )
    return Image.fromarray(values if values.dtype == np.uint8 else _scaled(values, limits))


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Pillow's `exif_transpose` also rewrites the other tags, and so fails on one that a camera got wrong."""
    try:
        return _TURNS[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:  # There is no turn, or the tags are damaged and the pixels whole.
        return None


def _keyed_pixels(image: Image.Image) -> NDArray[np.bool_] | None:
    """Where a PNG that is not of 8 bits has its transparent colour. Pillow compares it with 8-bit values."""
    if (key := image.info.get("transparency")) is None:
        return None
    if image.mode.startswith("I"):
        return np.asarray(image) == key
    if not (isinstance(image, PngImageFile) and image.tile and image.fp):
        return None
    if step := {"L;2": 85, "L;4": 17}.get(str(layout := image.tile[0].args)):
        return np.asarray(image) == key * step
    if layout != "RGB;16B":
        return None
    # Pillow keeps each value's high byte. Told that the bytes are swapped, it gives the low ones.
    image.fp.seek(0)
    low = PngImageFile(image.fp)
    low.tile = [low.tile[0]._replace(args="RGB;16L")]
    high_key, low_key = np.divmod(key, 256)
    return np.all(np.asarray(low) == low_key, axis=2) & np.all(np.asarray(image) == high_key, axis=2)


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow would clip deeper grey at 255, and leaves a TIFF's sign and depth for its caller to apply."""
    tags = getattr(image, "tag_v2", {})
    number_format, bits = (
        tags.get(ExifTags.Base.SampleFormat, _UNSIGNED),
        tags.get(ExifTags.Base.BitsPerSample),
    )
    if not (image.mode.startswith(("I", "F")) or (image.mode == "L" and number_format == _SIGNED)):
        return image
    values = np.asarray(image)
    if bits in [(8,), (16,), (32,)] and number_format in (_UNSIGNED, _SIGNED):
        values = values.astype(f"{'i' if number_format == _SIGNED else 'u'}{bits[0] // 8}", copy=False)
    elif image.mode == "I" and image.format in ("PPM", "PNG"):
        values = values.astype(np.uint16)
    limits = (0, 4095) if bits == (12,) else _range_of(values) or _spread(_sample(values))
    grey = _scaled(values, limits)
    return Image.fromarray(
        ~grey if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO else grey
    )


def _range_of(values: NDArray[Any]) -> Range | None:
    """That of the type, for integers of up to 16 bits. Else the usual range that the values fill, if any."""
    if values.dtype.kind in "ui" and values.itemsize <= 2:
        least, most = int(values.min()), int(values.max())
        # Cameras and scanners store fewer bits in 16, and over the type's range those would be one flat tone.
        if values.itemsize == 2 and max(most, -least) <= _SENSOR_WHITES[-1]:
            return None if least < 0 else (0, next(white for white in _SENSOR_WHITES if most <= white))
        return np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
    sample = _sample(values)
    low, high = _spread(sample)
    whole = np.array_equal(sample, np.rint(sample))
    for black, white in ([] if whole and sample.max() > 1 else _FRACTIONAL_RANGES) + _WHOLE_RANGES:
        # Sharpening and resampling overshoot a little, most of all in highlights.
        fits = black - (white - black) / 8 <= low and high <= (2 if white == 1 else 1.25 * white)
        # Fractions that stay far below white are measurements in some unit, not a dark picture.
        if fits and (white == 1 or high > white / 16 or (whole and white == 255 and low >= 0)):
            return black, white
    return None


def _sample(values: NDArray[Any]) -> NDArray[np.float64]:
    step = 1 + int((values.size / SAMPLE) ** 0.5)
    sample = values[::step, ::step].astype(np.float64)
    if not (finite := np.isfinite(sample)).any():
        raise UnreadableImage("the image's values are NaN or infinite")
    return sample[finite]


def _spread(sample: NDArray[np.float64]) -> Range:
    """The 1st and 99th percentiles, so that a few stray values change nothing."""
    low, high = np.percentile(sample, [1, 99], method="nearest")
    return float(low), float(high)


def _scaled(values: NDArray[Any], limits: Range) -> NDArray[np.uint8]:
    """A value that is NaN or infinite takes the median of the others."""
    black, white = limits
    with np.errstate(over="ignore"):
        scaled = values.astype(np.float32)
    if not (finite := np.isfinite(scaled)).all():
        scaled[~finite] = np.median(_sample(values))
    scaled.clip(black, white, out=scaled)
    scaled *= (factor := 255 / (white - black or 1))
    scaled -= black * factor
    return np.rint(scaled, out=scaled).astype(np.uint8)


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    """`convert` would copy an image that is in that mode already."""
    return image if image.mode == mode else image.convert(mode)

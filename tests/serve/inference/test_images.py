"""Image files as people save them give the pixels that a person sees."""

import io
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from serve.errors import UnreadableImage
from serve.inference.images import MAX_JPEG_PIXELS, MAX_PIXELS, MAX_SIDE, decode

ORANGE = (200, 100, 50)
GREY = (128, 128, 128)
WHITE = (255, 255, 255)

# Four quadrants that differ, so that each turn and flip gives another picture.
UPRIGHT = np.uint8([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), WHITE]]).repeat(16, 0).repeat(16, 1)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def filled(mode, colour):
    image = Image.new(mode, (24, 16), colour)
    if mode == "P":
        image.putpalette([0, 0, 0, *ORANGE])
    return image


def quadrants(pixels):
    return np.asarray(pixels)[8::16, 8::16].ravel().tolist()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM"])
def test_every_format(format):
    pixels = decode(saved(filled("RGB", ORANGE), format), 4)
    assert (pixels.shape, pixels.dtype) == ((4, 4, 3), np.uint8)
    np.testing.assert_allclose(pixels.astype(int) - ORANGE, 0, atol=4)


@pytest.mark.parametrize(
    ("mode", "colour", "format", "options", "expected"),
    [
        ("L", 128, "PNG", {}, GREY),
        ("L", 128, "JPEG", {}, GREY),
        ("1", 1, "PNG", {}, WHITE),
        ("P", 1, "PNG", {}, ORANGE),
        ("P", 1, "PNG", {"transparency": 1}, WHITE),
        ("P", 1, "GIF", {"transparency": 1}, WHITE),
        ("RGB", ORANGE, "PNG", {"transparency": ORANGE}, WHITE),
        ("RGBA", (*ORANGE, 0), "PNG", {}, WHITE),
        ("RGBA", (0, 0, 0, 127), "WEBP", {"lossless": True}, GREY),
        ("LA", (0, 127), "PNG", {}, GREY),
        ("CMYK", (55, 155, 205, 0), "JPEG", {}, ORANGE),
        ("CMYK", (55, 155, 205, 0), "TIFF", {}, ORANGE),
        ("I;16", 128 * 257, "PNG", {}, GREY),
        ("I;16", 128 * 257, "PPM", {}, GREY),
        ("I;16B", 128 * 257, "TIFF", {}, GREY),
        ("F", 0.502, "TIFF", {}, GREY),
        ("F", 128.0, "TIFF", {}, GREY),
    ],
)
def test_every_colour_mode(mode, colour, format, options, expected):
    pixels = decode(saved(filled(mode, colour), format, **options), 4)
    np.testing.assert_allclose(pixels.astype(int) - expected, 0, atol=1)


@pytest.mark.parametrize(
    ("format", "orientation"),
    [*(("JPEG", number) for number in range(1, 9)), ("PNG", 6), ("WEBP", 6), ("TIFF", 6), ("HEIF", 6)],
)
def test_exif_orientation(format, orientation):
    stored = Image.fromarray(UPRIGHT)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    data = saved(stored, format, exif=stored.getexif().tobytes())
    assert quadrants(decode(data, 32)) == pytest.approx(quadrants(ImageOps.exif_transpose(stored)), abs=12)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_faulty_tags_do_not_cost_the_picture(format):
    turn = struct.pack("<HHII", ExifTags.Base.Orientation, 3, 1, 6)
    number_as_text = struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, 3, b"72")
    faulty = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + turn + number_as_text + bytes(4)
    for exif, stored in ((faulty, np.rot90(UPRIGHT)), (b"Exif\0\0not tags at all", UPRIGHT)):
        pixels = decode(saved(Image.fromarray(stored), format, exif=exif), 32)
        assert quadrants(pixels) == pytest.approx(quadrants(UPRIGHT), abs=12)


def test_an_animation_gives_its_first_frame():
    data = saved(filled("RGB", ORANGE), "GIF", save_all=True, append_images=[filled("RGB", WHITE)])
    assert decode(data, 1).tolist() == [[list(ORANGE)]]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_truncated_file(format):
    data = saved(Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)), format)
    with pytest.raises(UnreadableImage, match="cut short"):
        decode(data[: len(data) * 3 // 4], 4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image in a supported format"),
        (b"P5 20000 20000 255 ", f"over the limit of {MAX_PIXELS:,} pixels"),
        (b"P5 1 70000 255 ", f"over the limit of {MAX_SIDE:,} a side"),
    ],
)
def test_a_refusal_names_the_cause(data, message):
    with pytest.raises(UnreadableImage, match=message):
        decode(data, 4)


def test_a_jpeg_has_a_higher_limit_as_it_is_never_decoded_whole():
    data = saved(Image.new("L", (8200, 8000), 128), "JPEG")
    assert MAX_PIXELS < 8200 * 8000
    assert decode(data, 1).tolist() == [[list(GREY)]]
    larger = data.replace(struct.pack(">HH", 8000, 8200), struct.pack(">HH", 12000, 12000), 1)
    with pytest.raises(UnreadableImage, match=f"over the limit of {MAX_JPEG_PIXELS:,} pixels"):
        decode(larger, 1)


def test_a_small_jpeg_is_only_resized():
    data = saved(Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)), "JPEG")
    expected = Image.open(io.BytesIO(data)).resize((224, 224), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(decode(data, 224), expected)

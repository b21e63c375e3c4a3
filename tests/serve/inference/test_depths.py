"""Images of any depth give the pixels of their 8-bit copy, and no header makes the decoder fill memory."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from serve.errors import UnreadableImage
from serve.inference.images import decode
from serve.inference.inputs import InputSpec

SIDE = 16
GREY = np.random.default_rng(0).permutation(256).reshape(SIDE, SIDE)
COLOUR = np.stack([GREY, GREY.T, 255 - GREY], axis=2)
BITS, PHOTOMETRIC, SAMPLE_FORMAT = 258, 262, 339


def tiff(values, tags=(), *, deflate=False, data=None):
    """Pillow writes few of the kinds that it reads. `values` are H×W, or 3×H×W for separate planes."""
    order = ">" if values.dtype.byteorder == ">" else "<"
    strips = [data] if data else [plane.tobytes() for plane in values.reshape(-1, SIDE, SIDE)]
    strips = [zlib.compress(strip) if deflate else strip for strip in strips]
    sizes = [len(strip) for strip in strips]
    entries = {
        256: [SIDE],
        257: [SIDE],
        BITS: [8 * values.itemsize] * len(strips),
        259: [8 if deflate else 1],
    }
    entries |= {
        PHOTOMETRIC: [1],
        273: np.cumsum([8, *sizes[:-1]]),
        277: [len(strips)],
        278: [SIDE],
        279: sizes,
    }
    entries |= {SAMPLE_FORMAT: ["uif".index(values.dtype.kind) + 1] * len(strips)} | dict(tags)
    body, directory = b"".join(strips), b""
    for tag, numbers in sorted(entries.items()):
        packed = struct.pack(f"{order}{len(numbers)}H", *numbers)
        if len(packed) > 4:
            body, packed = body + packed, struct.pack(f"{order}I", 8 + len(body))
        directory += struct.pack(f"{order}HHI4s", tag, 3, len(numbers), packed)
    head = struct.pack(f"{order}2sHI", b"MM" if order == ">" else b"II", 42, 8 + len(body))
    return head + body + struct.pack(f"{order}H", len(entries)) + directory + bytes(4)


def png(size, bits, colour_type, rows=(b"",), **chunks):
    chunks = {"IHDR": struct.pack(">IIBB3x", *size, bits, colour_type), **chunks}
    chunks |= {"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)), "IEND": b""}
    named = [name.encode() + data for name, data in chunks.items()]
    packed = (struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in named)
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


def grey_of(data):
    return decode(data, SIDE)[..., 0].astype(int)


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("i1", 1, -128),
        *((order + "u2", 257, 0) for order in "<>"),
        *((order + "i2", 257, -32768) for order in "<>"),
        *(("<u4", scale, 0) for scale in (1, 257, 16843009)),
        *((order + "i4", 16843009, -(2**31)) for order in "<>"),
        *((order + "f4", scale, 0) for order in "<>" for scale in (1 / 255, 1, 257)),
        ("<f4", 2 / 255, -1),
    ],
)
def test_every_number_format(dtype, scale, offset, deflate):
    np.testing.assert_array_equal(grey_of(tiff((GREY * scale + offset).astype(dtype), deflate=deflate)), GREY)


@pytest.mark.parametrize("dtype", ["<u2", "<i2"])
@pytest.mark.parametrize("white", [255, 1023, 4095])
def test_fewer_bits_that_are_stored_in_sixteen_fill_the_range(dtype, white):
    values = np.rint(GREY * white / 255).astype(dtype)
    np.testing.assert_array_equal(grey_of(tiff(values)), GREY)
    np.testing.assert_array_equal(InputSpec("images", SIDE).image(values)[..., 0], GREY)


def test_a_scan_in_signed_units_is_stretched():
    np.testing.assert_allclose(grey_of(tiff((GREY * 12 - 1024).astype("<i2"))), GREY, atol=4)


def test_twelve_bits():
    packed = np.packbits(np.rint(GREY * 4095 / 255).astype(int)[..., None] >> np.arange(11, -1, -1) & 1)
    np.testing.assert_array_equal(grey_of(tiff(GREY.astype("u2"), {BITS: [12]}, data=packed.tobytes())), GREY)


@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 257), ("f4", 1 / 255)])
def test_white_is_zero(dtype, scale):
    np.testing.assert_array_equal(
        grey_of(tiff(((255 - GREY) * scale).astype(dtype), {PHOTOMETRIC: [0]})), GREY
    )


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_sixteen_bit_colour_in_separate_planes(dtype):
    data = tiff((COLOUR * 256).transpose(2, 0, 1).astype(dtype), {PHOTOMETRIC: [2], 284: [2]})
    np.testing.assert_array_equal(decode(data, SIDE), COLOUR)


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("stray", [np.nan, np.inf, -np.inf, 1.01, -0.01, 1e30, -9999])
def test_one_stray_float_changes_only_its_own_pixel(stray, white):
    values = (GREY * white / 255).astype("f4")
    values[0, 0] = stray * white
    np.testing.assert_array_equal(grey_of(tiff(values)).ravel()[1:], GREY.ravel()[1:])


def test_a_dark_picture_stays_dark_and_measurements_are_stretched():
    for scale in (1, 1 / 255):
        np.testing.assert_array_equal(grey_of(tiff((GREY // 32 * scale).astype("f4"))), GREY // 32)
    np.testing.assert_allclose(grey_of(tiff((3 + GREY / 40).astype("f4"))), GREY, atol=4)
    with pytest.raises(UnreadableImage, match="NaN or infinite"):
        decode(tiff(np.full((SIDE, SIDE), np.nan, "f4")), SIDE)


def test_an_array_that_was_normalised_for_a_network_is_refused():
    with pytest.raises(UnreadableImage, match="without subtracting a mean"):
        InputSpec("images", 4).image((COLOUR / 255 - 0.45) / 0.225)


@pytest.mark.parametrize(
    ("bits", "colour_type", "row", "key", "other"),
    [
        (2, 0, bytes([0b01_10_0000]), [1], 170),
        (4, 0, bytes([0x34]), [3], 68),
        (16, 0, struct.pack(">2H", 10000, 10001), [10000], 39),
        (16, 2, struct.pack(">6H", 512, 512, 513, 512, 512, 512), [512, 512, 513], 2),
    ],
)
def test_only_the_transparent_value_turns_white(bits, colour_type, row, key, other):
    data = png((2, 2), bits, colour_type, [row] * 2, tRNS=struct.pack(f">{len(key)}H", *key))
    assert decode(data, 2)[0].tolist() == [[255] * 3, [other] * 3]
    assert InputSpec("images", 2).image(Image.open(io.BytesIO(data)))[0].tolist() == [[255] * 3, [other] * 3]


def gif(side):
    """A screen of one pixel, and a frame of `side` × `side` that is cleared afterwards."""
    screen = b"GIF89a" + struct.pack("<HHB2x", 1, 1, 0x80) + bytes(6)
    return screen + b"!\xf9\x04\x08\0\0\0\0," + struct.pack("<4xHHx", side, side) + b"\x02\x02D\x01\0;"


def apng(side):
    frame = struct.pack(">IIIIIHHBB", 0, side, side, 0, 0, 1, 1, 1, 0)
    return png((side, side), 8, 6, acTL=struct.pack(">II", 2, 0), fcTL=frame)


def tiled(side):
    return tiff(GREY.astype("u1"), {322: [side], 323: [side], 324: [8], 325: [256]}, deflate=True)


MEASURE = """
import pathlib, re, sys
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
from serve.errors import UnreadableImage
from serve.inference.images import decode
assert Image.MAX_IMAGE_PIXELS == limit

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

before = peak()
for Image.MAX_IMAGE_PIXELS in (limit, None):
    for file in sys.argv[1:]:
        try:
            decode(pathlib.Path(file).read_bytes(), 4)
        except UnreadableImage as error:
            print(error)
print(peak() - before)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_huge_frame_or_tile_is_refused_in_flat_memory_whatever_pillows_own_limit(tmp_path):
    for index, data in enumerate(files := [gif(9000), gif(20000), apng(9000), tiled(16384)]):
        (tmp_path / str(index)).write_bytes(data)
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *tmp_path.iterdir()], text=True)
    *refusals, kilobytes = output.splitlines()
    assert len(refusals) == 2 * len(files)
    assert all("over the limit" in one or "far larger" in one for one in refusals)
    assert int(kilobytes) < 20_000


@pytest.mark.filterwarnings("error")
def test_a_jpeg_within_our_limit_is_read_whatever_pillows_own(monkeypatch):
    Image.new("L", (64, 64), 128).save(file := io.BytesIO(), "JPEG")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert decode(file.getvalue(), 1).tolist() == [[[128] * 3]]

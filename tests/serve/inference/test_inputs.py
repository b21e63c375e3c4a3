"""Whatever form a Python user has an input in, the model sees the same one."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageOps

from serve.errors import InputError, UnreadableImage
from serve.inference.images import decode
from serve.inference.inputs import InputSpec
from serve.inference.predictions import Predictions

IMAGES = InputSpec("images", 8)
NAMED = InputSpec("features", 3, ["width", "height", "mass"])
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
ROWS = [[1, 2, 3], [4, 5, 6]]


def read(spec, inputs):
    return [one.tolist() for one in Predictions.collect(spec.read(inputs))]


def test_every_form_of_a_picture_gives_the_same_pixels(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    data, expected = path.read_bytes(), decode(path.read_bytes(), 8).tolist()
    arrays = [PIXELS, PIXELS / 255, PIXELS.astype(float), PIXELS.astype(int), PIXELS * np.uint16(257)]
    forms = [path, str(path), data, bytearray(data), Image.open(path), Image.fromarray(PIXELS), *arrays]
    for form in [*forms, io.BytesIO(data), [PIXELS.transpose(2, 0, 1)]]:
        assert read(IMAGES, form) == [expected]
    assert read(IMAGES, forms) == read(IMAGES, iter(forms)) == [expected] * len(forms)
    for batch in (np.stack([PIXELS] * 3), pd.Series([path] * 3), np.array([str(path)] * 3)):
        assert read(IMAGES, batch) == [expected] * 3


def test_grey_arrays_alone_and_in_a_batch():
    grey = PIXELS[..., 0]
    expected = read(IMAGES, Image.fromarray(grey))
    assert read(IMAGES, grey) == read(IMAGES, grey[..., None]) == expected
    assert read(IMAGES, np.stack([grey] * 5)) == expected * 5
    with pytest.raises(InputError, match="one colour image or three grey ones"):
        read(IMAGES, np.stack([grey] * 3))


def test_a_rotated_photo_opened_with_pillow_is_read_as_its_file_is(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    smooth = Image.fromarray(PIXELS[:2, :3]).resize((300, 200), Image.Resampling.BICUBIC)
    smooth.save(path := tmp_path / "phone.jpg", exif=exif)
    expected, opened = read(IMAGES, path), Image.open(path)
    assert read(IMAGES, [opened, opened]) == expected * 2
    assert np.shape(opened) == (200, 300, 3)
    for loaded in (opened, opened.convert("RGB"), ImageOps.exif_transpose(opened)):
        np.testing.assert_allclose(read(IMAGES, loaded), expected, atol=10)  # Decoded at full size.


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([PIXELS, "gone.png"], "input 1: cannot read gone.png: No such file"),
        (".", "is a folder"),
        (__file__, "test_inputs.py: not an image"),
        (np.zeros((2, 5, 5, 7)), r"shape \(5, 5, 7\) is not an image"),
        (np.zeros((0, 5)), "is not an image"),
    ],
)
def test_an_unreadable_image_is_named(inputs, message):
    with pytest.raises(UnreadableImage, match=message):
        read(IMAGES, inputs)


def test_every_form_of_features_gives_the_same_rows():
    frame = pd.DataFrame(ROWS, columns=NAMED.columns)
    reordered = frame.iloc[:, ::-1]
    as_saved = reordered.rename(columns=str.upper).assign(id=["a", "b"], label="mug")
    records = reordered.to_dict("records")
    for form in (ROWS, iter(ROWS), np.array(ROWS), frame, reordered, as_saved, pd.DataFrame(ROWS), records):
        assert read(NAMED, form) == ROWS
    for lone in (ROWS[0], np.array(ROWS[0]), reordered.iloc[0], as_saved.iloc[0][::-1], records[0]):
        assert read(NAMED, lone) == ROWS[:1]
    assert read(InputSpec("features", 3), frame) == ROWS
    assert read(NAMED, []) == read(NAMED, frame[:0]) == []


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["width", "height", "weight"], "missing: 'mass'; extra: 'weight'"),
        (["width", "mass", "mass"], "missing: 'height'; repeated: 'mass'"),
    ],
)
def test_other_columns_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        read(NAMED, pd.DataFrame(ROWS, columns=columns))


def test_columns_that_differ_only_in_case_stay_apart():
    assert read(InputSpec("features", 2, ["r", "R"]), {"R": 2, "r": 1}) == [[1, 2]]


@pytest.mark.parametrize(
    ("spec", "inputs"), [(NAMED, "a.png"), (IMAGES, ROWS), (IMAGES, None), (IMAGES, pd.DataFrame(ROWS))]
)
def test_the_other_kind_of_input_is_refused(spec, inputs):
    with pytest.raises(InputError, match=f"this model takes {spec.kind}"):
        read(spec, inputs)

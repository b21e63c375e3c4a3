import base64
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

from adapt.data.domains import read_domain
from adapt.data.thumbnails import picture
from adapt.evaluation.scores import Scores
from adapt.query.groups import group_by_likeness, silhouette, ward_cuts
from adapt.report.confusion import MAX_CLASSES, Confusion
from adapt.report.flat_map import flatten


@settings(max_examples=30)
@given(st.sampled_from([2, 31, 32, 300]), st.integers(0, 99))
def test_a_confusion_matrix_is_small_and_loses_no_example_of_its_rows(classes, seed):
    rng = np.random.default_rng(seed)
    truth, called = rng.integers(-2, classes, 400), rng.integers(-1, classes, 400)
    confusion = Confusion.of(Scores(*[called] * 6, truth), classes)
    assert len(confusion.labels) <= MAX_CLASSES + 1
    for line in confusion.lines:
        answers = called[truth == line.truth]
        assert line.counts == [(answers == label).sum() for label in confusion.labels]
        assert line.elsewhere == (~np.isin(answers, confusion.labels)).sum()
    assert confusion.is_whole == (sum(sum(line.counts) for line in confusion.lines) == (truth > -2).sum())
    assert {label for mistake in confusion.mistakes for label in mistake[:2]} <= set(confusion.labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "features", [np.ones((1, 4)), np.zeros((20, 4)), np.arange(-9.0, 9)[:, None], np.eye(17)]
)
def test_degenerate_features_are_grouped_and_mapped(features, tmp_path):
    assert sorted(np.concatenate(group_by_likeness(features, 12))) == list(range(len(features)))
    places = flatten(features, tmp_path)
    assert places.shape == (len(features), 2)
    assert np.isfinite(places).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_groups_are_scipys_and_their_silhouettes_sklearns(seed):
    points = np.random.default_rng(seed).standard_t(2, size=(80, 3))
    points[:5] = points[5]
    distances, tree = cdist(points, points), linkage(points, "ward")
    for count, cut in zip(range(12, 1, -1), ward_cuts(distances**2, 12), strict=True):
        assert adjusted_rand_score(cut, fcluster(tree, count, "maxclust")) == 1
        assert silhouette(distances, cut) == pytest.approx(silhouette_score(points, cut))


def test_other_features_get_another_map(tmp_path):
    features = np.random.default_rng(0).normal(size=(20, 4))
    assert not np.allclose(flatten(features, tmp_path), flatten(features[::-1], tmp_path))


def shown(folder):
    """The folder's only image, as the pages and the labeling tools get it."""
    domain = read_domain(folder, labelled=False)
    uri = picture(domain, domain.ids[0], domain.digests[0], 300).uri
    return Image.open(io.BytesIO(base64.b64decode(uri.removeprefix("data:image/jpeg;base64,"))))


@pytest.mark.parametrize(
    ("mode", "colour", "format", "expected"),
    [
        ("L", 128, "JPEG", (128, 128, 128)),
        ("P", (200, 100, 50), "PNG", (200, 100, 50)),
        ("RGBA", (200, 100, 50, 0), "WEBP", (255, 255, 255)),
        ("CMYK", (55, 155, 205, 0), "JPEG", (200, 100, 50)),
        ("I;16", 128 * 257, "TIFF", (128, 128, 128)),
    ],
)
def test_a_picture_keeps_its_colour_whatever_its_mode_and_extension(tmp_path, mode, colour, format, expected):
    Image.new(mode, (700, 700), colour).save(tmp_path / "photo.GIF", format)
    assert shown(tmp_path).getpixel((0, 0)) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(
    ("name", "size", "orientation", "expected"),
    [
        ("turned.jpg", (1200, 600), 6, (150, 300)),
        ("phone.heic", (400, 200), 1, (300, 150)),
        ("tiny.tif", (8, 4), 1, (256, 128)),
        ("thread.png", (3000, 1), 1, (300, 1)),
    ],
)
def test_a_picture_is_an_upright_jpeg_of_its_own_shape(tmp_path, name, size, orientation, expected):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size, (200, 30, 30)).save(tmp_path / name, exif=exif.tobytes())
    image = shown(tmp_path)
    assert (image.format, image.size, dict(image.getexif())) == ("JPEG", expected, {})
    assert image.getpixel((0, 0)) == pytest.approx((200, 30, 30), abs=6)

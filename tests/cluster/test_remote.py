"""A workspace, images and results in S3, with no cluster."""

import csv
from pathlib import Path

import pytest
import s3fs

from adapt.cli import app
from adapt.data.domains import Domain, read_domain
from adapt.predict.output import PredictionRow, write_rows
from adapt.utils.storage import as_path
from adapt.workspace import layout
from serve.errors import InputError
from tests.helpers.tiny_model import picture, write_tiny_model
from tests.helpers.workspaces import Project, feature_files, init

pytestmark = pytest.mark.slow


@pytest.fixture
def predict(tmp_path):
    model = write_tiny_model(tmp_path / "model.onnx")
    return lambda *arguments: app(["predict", str(model), *arguments], standalone_mode=False)


def test_a_clone_pulls_the_same_model_and_goes_on(bucket, tmp_path):
    files = feature_files(tmp_path / "data", per_class=12)
    first = init(tmp_path / "first", *files.options(truth=False))
    first.build(stop="export").shell("dvc", "commit", "--force", "--with-deps", "export")
    first.shell("dvc", "remote", "add", "--default", "store", f"{bucket}/workspace")
    first.shell("dvc", "push")
    first.shell("git", "add", "--all")
    first.shell("git", "commit", "-m", "Adapt")
    first.shell("git", "clone", ".", tmp_path / "clone")

    clone = Project(tmp_path / "clone")
    assert not (clone.root / layout.MODEL).exists()
    clone.shell("dvc", "pull", "--with-deps", "export")
    assert (clone.root / layout.MODEL).read_bytes() == (first.root / layout.MODEL).read_bytes()
    # With --quiet, this fails if one of these stages would run again.
    clone.build(stop="fingerprint").shell(
        "dvc", "status", "--quiet", "pull", "backbone", "embed", "train_source"
    )
    clone.answer(row | {"label": files.answer(row["id"])} for row in first.rows(layout.TO_LABEL))
    assert clone.build(start="adapt", stop="export").version != first.version


def test_predict_reads_and_writes_s3(bucket, predict):
    for name, colour in {"a.png": "red", "more/b #2.png": "blue"}.items():
        (as_path(f"{bucket}/photos") / name).write_bytes(picture(colour))
    output = as_path(f"{bucket}/results/x.csv")
    for path, labels in {
        f"{bucket}/photos/": {"a.png": "red", "more/b #2.png": "blue"},
        f"{bucket}/photos/a.png": {f"{bucket}/photos/a.png": "red"},
    }.items():
        predict(path, "--output", str(output))
        assert {row["id"]: row["label"] for row in csv.DictReader(output.read_text().splitlines())} == labels


def test_a_key_may_hold_two_colons(bucket, predict):
    store = s3fs.S3FileSystem()
    for name, colour in {"cam1::a.png": "red", "x::y/b::c.png": "blue"}.items():
        store.pipe(f"{bucket}/day::1/{name}", picture(colour))
    predict(f"{bucket}/day::1", "--output", f"{bucket}/day::1.csv")
    rows = csv.DictReader(store.cat_file(f"{bucket}/day::1.csv").decode().splitlines())
    assert {row["id"]: row["label"] for row in rows} == {"cam1::a.png": "red", "x::y/b::c.png": "blue"}
    domain = read_domain(as_path(f"{bucket}/day::1"), labelled=False)
    assert Domain.model_validate_json(domain.model_dump_json()).file(1).read_bytes() == picture("blue")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("s3://pictures/typo", "holds no images"),
        ("s3://typo/photos", "s3://typo/photos"),
        ("s3://pictures/photos --output s3://typo/x.csv", "cannot write s3://typo/x.csv"),
    ],
)
def test_a_wrong_address_gets_a_message(bucket, predict, arguments, message):
    with pytest.raises(InputError, match=message):
        predict(*arguments.split())


def test_a_run_that_fails_publishes_no_table(bucket):
    def rows():
        yield "a", PredictionRow(error="empty")
        raise InputError("stopped")

    output = as_path(f"{bucket}/half.parquet")
    with pytest.raises(InputError, match="stopped"):
        write_rows(output, rows())
    assert not output.exists()


def test_a_table_that_cannot_be_uploaded_is_kept(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InputError, match="kept in") as refusal:
        write_rows(as_path("s3://gone/x.csv"), [("a", PredictionRow(error="empty"))])
    assert Path(str(refusal.value).partition("kept in ")[2]).read_text().endswith("a,,,,,empty,,\n")

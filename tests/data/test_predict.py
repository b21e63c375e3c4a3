"""`acclimate predict`."""

import csv
import io
import math
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from adapt.cli import main
from tests.data.files import write
from tests.tiny_model import picture, write_tiny_model


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("images", "features"):
        write_tiny_model(tmp_path / f"{kind}.onnx", kind)
    write(tmp_path / "photos/a.png", picture("red"))
    write(tmp_path / "photos/more/b.JPG", picture("grey"))
    np.savez("wide.npz", features=np.ones((2, 4)))
    return tmp_path


@pytest.fixture
def predict(monkeypatch, capsys):
    """Run the command, and return the rows that it printed and its messages."""

    def predict(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["acclimate", "predict", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        output, messages = capsys.readouterr()
        assert ending.value.code == status, messages
        return list(csv.DictReader(io.StringIO(output))), messages

    return predict


def labels(rows):
    return {row["id"]: row["label"] for row in rows}


def test_the_columns(predict):
    (red, grey), _ = predict("images.onnx", "photos")
    assert list(red) == ["id", "label", "unknown", "known_score", "query_score", "error"]
    assert [red[column] for column in ("id", "label", "unknown", "error")] == ["a.png", "red", "false", ""]
    assert float(red["known_score"]) == pytest.approx(1 / (1 + 2 * math.exp(-10)))
    assert (grey["id"], grey["label"], grey["unknown"]) == ("more/b.JPG", "", "true")
    assert float(grey["query_score"]) == pytest.approx(2 / 3)


def test_an_output_file_holds_what_would_be_printed(predict, workspace):
    printed, _ = predict("images.onnx", "photos")
    assert predict("images.onnx", "photos", "--output", "new/out.csv")[0] == []
    assert list(csv.DictReader((workspace / "new/out.csv").read_text().splitlines())) == printed


def test_unreadable_images_do_not_fail_their_neighbours(predict, workspace):
    write(workspace / "photos/0 empty.png", b"")
    write(workspace / "photos/cut.png", picture("red")[:48])
    (workspace / "photos/link.png").symlink_to("gone")
    rows, messages = predict("images.onnx", "photos")
    assert [row["unknown"] for row in rows] == ["", "false", "", "", "true"]
    for row, cause in zip((0, 2, 3), ("empty", "cut short", "cannot be opened"), strict=True):
        assert cause in rows[row]["error"]
    assert "3 of 5 got no answer" in messages


def test_with_several_paths_ids_start_with_the_path(predict, workspace):
    write(workspace / "=b.png", picture("blue"))
    write(workspace / "other/a.png", picture("lime"))
    write(workspace / "other/list.txt", "a.png\n")
    rows, _ = predict("images.onnx", "photos", "other/list.txt", "=b.png")
    assert labels(rows) == {
        "photos/a.png": "red",
        "photos/more/b.JPG": "",
        "other/a.png": "green",
        "'=b.png": "blue",
    }


def test_a_row_that_is_not_finite_fails_alone(predict, workspace):
    write(workspace / "f.csv", "id,label,b,g,r\nx,?,0,0,1\ny,?,nan,0,0\nz,?,0,1,0\n")
    rows, _ = predict("features.onnx", "f.csv")
    assert labels(rows) == {"x": "red", "y": "", "z": "green"}
    assert "feature 0 is NaN" in rows[1]["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("features.onnx wide.npz", "has 4 features a row, but this model takes 3"),
        ("features.onnx photos", "takes features, not images"),
        ("images.onnx wide.npz", "takes images"),
        ("images.onnx photos typo", "typo does not exist"),
        ("typo.onnx photos", "no model file"),
        ("images.onnx photos --output images.onnx", "would overwrite an input"),
        ("images.onnx photos --output photos", "is not a file"),
    ],
)
def test_bad_input_gets_a_message_and_no_rows(predict, arguments, message):
    rows, messages = predict(*arguments.split(), status=1)
    assert rows == [] and message in messages


@pytest.mark.parametrize("arguments", ["--help", "predict images.onnx photos"])
def test_torch_is_not_imported(arguments):
    result = subprocess.run(
        [sys.executable, "-c", "from adapt.cli import main; main()", *arguments.split()],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and "torch" not in imported


def test_the_version_is_the_installed_one(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["acclimate", "--version"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert (stop.value.code, capsys.readouterr().out) == (0, f"acclimate {version('acclimate')}\n")

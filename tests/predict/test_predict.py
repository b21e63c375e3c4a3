"""`acclimate predict`."""

import csv
import io
import math
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from adapt.cli import main
from adapt.predict import output as prediction_files
from adapt.predict.batch import write_predictions
from adapt.utils.streams import LOOK_AHEAD
from serve.errors import InputError
from serve.inference.metadata import OUTPUTS
from serve.inference.model import Model
from tests.helpers.embedding import ACCLIMATE, Gate, acclimate, finish, write_noise
from tests.helpers.files import write
from tests.helpers.tiny_model import picture, write_tiny_model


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
    assert ",".join(red) == "id,label,unknown,known_score,query_score,error,certainty,review"
    assert (red["review"], grey["review"]) == ("false", "true")
    assert [red[column] for column in ("id", "label", "unknown", "error")] == ["a.png", "red", "false", ""]
    assert float(red["known_score"]) == pytest.approx(1 / (1 + 2 * math.exp(-10)))
    assert (grey["id"], grey["label"], grey["unknown"]) == ("more/b.JPG", "", "true")
    assert float(grey["query_score"]) == float(grey["certainty"]) == pytest.approx(2 / 3)


def test_a_model_and_a_table_from_before_certainty(predict, workspace):
    write_tiny_model(workspace / "old.onnx", outputs=[name for name in OUTPUTS if name != "certainty"])
    table = write(workspace / "out.csv", "id,label,unknown,known_score,query_score,error\n")
    predict("old.onnx", "photos", "--output", "out.csv")
    rows = csv.DictReader(table.read_text().splitlines())
    assert [(row["label"], row["certainty"]) for row in rows] == [("red", ""), ("", "")]


def test_named_columns_are_matched_by_name(predict, workspace):
    write_tiny_model(workspace / "named.onnx", "features", columns=["b", "g", "r"])
    for text in ("R,G,B\n1,0,0\n", "0,0,1\n"):
        assert labels(predict("named.onnx", write(workspace / "f.csv", text).name)[0]) == {"0": "red"}
    for text in ("b,g,red\n0,0,1\n", "b,g\n0,0\n"):
        assert "missing: 'r'" in predict("named.onnx", write(workspace / "f.csv", text).name, status=1)[1]


def test_an_output_file_holds_what_would_be_printed(predict, workspace):
    printed, _ = predict("images.onnx", "photos")
    assert predict("images.onnx", "photos", "--output", "new/out.csv")[0] == []
    assert list(csv.DictReader((workspace / "new/out.csv").read_text().splitlines())) == printed


def test_parquet_has_typed_columns_and_leaves_text_as_it_is(predict, workspace, monkeypatch):
    monkeypatch.setattr(prediction_files, "ROWS_PER_GROUP", 2)
    write(workspace / "photos/=empty.png", b"")
    predict("images.onnx", "photos", "--output", "out.PARQUET")
    file = pyarrow.parquet.ParquetFile("out.PARQUET")
    assert file.schema_arrow.types == [
        "string",
        "string",
        "bool",
        "float",
        "float",
        "string",
        "float",
        "bool",
    ]
    assert file.num_row_groups == 2
    assert file.read().to_pydict() == {
        "review": [None, False, True],
        "id": ["=empty.png", "a.png", "more/b.JPG"],
        "label": [None, "red", None],
        "unknown": [None, False, True],
        "known_score": [None, pytest.approx(1 / (1 + 2 * math.exp(-10))), pytest.approx(1 / 3)],
        "query_score": [None, pytest.approx(0, abs=1e-3), pytest.approx(2 / 3)],
        "error": ["the file is empty", None, None],
        "certainty": [None, pytest.approx(1, abs=1e-3), pytest.approx(2 / 3)],
    }


@pytest.mark.slow
def test_storage_that_goes_away_stops_the_run_and_keeps_the_old_table(workspace):
    old = ",".join(prediction_files.COLUMNS) + "\nold.png,red,false,1,0,\n"
    write(workspace / "out.csv", old)
    # The run stands at this image, with the folder listed and its last images not yet read.
    gate = Gate(write(workspace / "first.png", picture("red")))
    write_noise(workspace / "photos", range(2 * LOOK_AHEAD))
    arguments = ("predict", "images.onnx", "first.png", "photos", "--output", "out.csv")
    with acclimate(*arguments) as process:
        gate.wait_for(process)
        (workspace / "photos").rename(workspace / "away")
        gate.open()
        assert "check its storage" in finish(process, status=1)
    assert (workspace / "out.csv").read_text() == old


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
        ("images.onnx ~nobody9/photos", "does not exist"),
        ("typo.onnx photos", "no model file"),
        ("images.onnx photos --output images.onnx", "would overwrite an input"),
        ("images.onnx photos --output photos", "is not a file"),
        ("features.onnx s3://pictures/f.npz", "only images are read from S3"),
    ],
)
def test_bad_input_gets_a_message_and_no_rows(predict, arguments, message):
    rows, messages = predict(*arguments.split(), status=1)
    assert rows == [] and message in messages


@pytest.mark.parametrize("name", ["labels.csv", "params.yaml", "reports/to_label.csv"])
def test_a_workspaces_own_files_are_never_the_output(predict, workspace, name):
    write(workspace / "work/params.yaml", b"mine")
    write(workspace / "work" / name, b"mine")
    assert "workspace's own" in predict("images.onnx", "photos", "--output", f"work/{name}", status=1)[1]
    assert (workspace / "work" / name).read_bytes() == b"mine"


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_printed_table_is_utf_8_in_any_locale(workspace):
    write(workspace / "f.csv", "id,b,g,r\n猫,0,0,1\n")
    command, ascii_only = [ACCLIMATE, "predict", "features.onnx", "f.csv"], {"PYTHONIOENCODING": "ascii"}
    assert "\n猫,red," in subprocess.check_output(command, env=os.environ | ascii_only).decode()


def test_a_stopped_run_goes_on_and_answers_a_changed_file_again(predict, workspace, monkeypatch):
    for number in range(40):
        write(workspace / f"many/{number:02}.png", picture((255, number, 0)))
    sizes, run = [], Model.run

    def counted(model, batch):
        sizes.append(len(batch))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return run(model, batch)

    monkeypatch.setattr(Model, "run", counted)
    job = Path("images.onnx"), [Path("many")], Path("out.csv"), "cpu", None
    with pytest.raises(KeyboardInterrupt):
        write_predictions(*job)
    assert not Path("out.csv").exists()
    write(workspace / "many/00.png", picture("blue"))
    write_predictions(*job)
    assert sum(sizes[2:]) == 40 - sizes[0] + 1
    resumed = Path("out.csv").read_text()
    write_predictions(*job)
    assert Path("out.csv").read_text() == resumed and resumed.splitlines()[1].startswith("00.png,blue")


def test_help_gives_whole_summaries_and_no_value_for_a_flag(monkeypatch, capsys):
    for arguments in (["--help"], ["init", "--help"], ["labels", "--help"]):
        monkeypatch.setattr(sys, "argv", ["acclimate", *arguments])
        with pytest.raises(SystemExit):
            main()
    said = " ".join(capsys.readouterr().out.split())
    assert "builds a model for your data. label" in said and "--finetune Train the backbone too." in said


def test_the_version_is_the_installed_one(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["acclimate", "--version"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert (stop.value.code, capsys.readouterr().out) == (0, f"acclimate {version('acclimate')}\n")


@pytest.mark.parametrize("name", ["picks.csv", "picks.parquet"])
def test_only_an_empty_file_or_earlier_predictions_are_replaced(predict, workspace, name):
    answers = b"id,label,rank\na.png,red,1\n"
    write(workspace / name, answers)
    assert "did not write it" in predict("images.onnx", "photos", "--output", name, status=1)[1]
    assert (workspace / name).read_bytes() == answers
    write(workspace / name, b"")
    for _ in range(2):
        assert "Wrote" in predict("images.onnx", "photos", "--output", name)[1]


def test_a_table_that_a_person_has_corrected_is_kept(predict, workspace):
    predict("images.onnx", "photos", "--output", "out.csv")
    corrected = (table := workspace / "out.csv").read_text().replace("red", "blue")
    table.write_text(corrected)
    assert "was edited" in predict("images.onnx", "photos", "--output", "out.csv", status=1)[1]
    assert table.read_text() == corrected


def test_a_table_that_is_corrected_during_a_run_is_kept(predict, workspace, monkeypatch):
    predict("images.onnx", "photos", "--output", "out.csv")
    corrected, run = (table := workspace / "out.csv").read_text().replace("red", "blue"), Model.run
    monkeypatch.setattr(Model, "run", lambda *given: table.write_text(corrected) and run(*given))
    with pytest.raises(InputError, match="was edited"):
        write_predictions(Path("images.onnx"), [Path("photos")], table, "cpu", None)
    assert table.read_text() == corrected


def test_no_csv_is_written_under_the_name_of_another_format(predict):
    assert "writes no .XLSX" in predict("images.onnx", "photos", "--output", "out.XLSX", status=1)[1]


def test_a_run_that_answers_nothing_fails(predict, workspace):
    write(workspace / "bad/a.png", b"")
    rows, messages = predict("images.onnx", "bad", status=1)
    assert "empty" in rows[0]["error"] and "no example got an answer" in messages


def test_a_folder_in_the_models_place(predict):
    assert "model's file first" in predict("photos", "images.onnx", status=1)[1]

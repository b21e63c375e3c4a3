"""The data that params.yaml names: any root, several targets, named columns, and arrays in memory."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from adapt.config.params import Data
from adapt.data.domains import Domain, read_domain
from adapt.data.embedded import Embedded
from adapt.data.finder import Finder
from adapt.data.inputs import check_inputs, current_image_ids, data_paths, read_inputs
from adapt.data.labels import Label, match_labels
from adapt.data.source_model import DESCRIPTION_FILE, Description
from serve.errors import InputError
from tests.helpers.files import write, write_images

ROWS = np.arange(12.0).reshape(4, 3)


def data(target, source="source", **others):
    return Data(source=source, target="x", **others).model_copy(update={"target": target})


@pytest.fixture
def root(tmp_path):
    names = ["source/mug/1.png", "source/pen/1.png", "a/1.png", "a/in/2.png", "b/1.png", "old/a/1.png"]
    return write_images(tmp_path / "work", *names)


@pytest.mark.parametrize(
    ("target", "files"),
    [
        ("a", {"1.png": "a/1.png", "in/2.png": "a/in/2.png"}),
        (["b"], {"1.png": "b/1.png"}),
        (["a/in", "a", "./a"], {"1.png": "a/1.png", "in/2.png": "a/in/2.png"}),
        (["b", "a"], {"b/1.png": "b/1.png", "a/1.png": "a/1.png", "a/in/2.png": "a/in/2.png"}),
        (
            ["a", "old/a"],
            {"work/a/1.png": "a/1.png", "work/a/in/2.png": "a/in/2.png", "old/a/1.png": "old/a/1.png"},
        ),
    ],
)
def test_every_target_counts_under_any_root(root, monkeypatch, target, files):
    monkeypatch.chdir(root.parent)
    for start in (root, Path("work")):
        found = read_inputs(data(target), start).target
        stored = Domain.model_validate_json(found.model_dump_json()).under(root.parent)
        assert {name: stored.file_of(name) for name in stored.ids} == {k: root / v for k, v in files.items()}
        assert current_image_ids(data(target), start) == set(files)


def test_all_paths_are_listed(root):
    assert data_paths(data(["a", "b"], test="c"), root) == {name: root / name for name in ("source", *"abc")}


def test_arrays_in_memory_give_what_their_file_gives(tmp_path):
    np.savez(path := tmp_path / "a.npz", features=ROWS, labels=[1.0, 2.0, 1.0, 2.0])
    examples = Embedded.from_arrays(ROWS.tolist(), [1.0, 2.0, 1.0, 2.0], name=str(path))
    assert examples.domain == read_domain(path, labelled=True)
    assert check_inputs(examples.domain, Embedded.from_arrays(ROWS + 1).domain).classes == ["1", "2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3]],), "same length"),
        (([[1, np.nan]],), "row 0: a feature is missing"),
        ((ROWS, ["a", None, "b", "a"]), "row 1: the label is missing"),
        ((ROWS, ["a"]), "one for each row"),
        ((ROWS, None, ["a"]), "3 features, but 1 column names"),
    ],
)
def test_unusable_arrays(arguments, message):
    with pytest.raises(InputError, match=message):
        Embedded.from_arrays(*arguments)


def test_named_columns_are_put_in_the_order_of_the_source(tmp_path):
    write(tmp_path / "source.csv", "label,w,h,d\nmug,1,2,3\npen,4,5,6\n")
    write(tmp_path / "a.csv", "D,H,W\n3,2,1\n")
    write(tmp_path / "b.csv", "h,w,d\n8,7,9\n")
    write(tmp_path / "test.csv", "h,label,d,w\n5,pen,6,4\n")
    inputs = read_inputs(data(["a.csv", "b.csv"], "source.csv", test="test.csv"), tmp_path)
    assert (inputs.target.ids, inputs.target.columns) == (["a.csv:0", "b.csv:0"], ["w", "h", "d"])
    assert inputs.target.features().tolist() == [[1, 2, 3], [7, 8, 9]]
    assert inputs.test.features().tolist() == [[4, 5, 6]]
    assert [inputs.target.digests[0], inputs.test.digests[0]] == inputs.source.digests


def table(folder, name, header, label=""):
    width = header.count(",") + 1
    rows = (f"{label and kind + ','}{','.join([str(n)] * width)}" for n, kind in enumerate(("mug", "pen")))
    return write(folder / name, "\n".join([label + header, *rows])).name


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("w,h,d", "d,h,width", "missing: 'w'; extra: 'width'"),
        ("w,h,d", "w,d", "missing: 'h'"),
        ("w,h,d", "w,h,d,age", "extra: 'age'"),
        ("f0,f1,f2,f3", "f0,f1,f3", "missing: 'f2'"),
    ],
)
def test_a_renamed_missing_or_extra_column_is_named(tmp_path, source, target, message):
    source, same = table(tmp_path, "s.csv", source, "label,"), table(tmp_path, "same.csv", source)
    other = table(tmp_path, "other.csv", target, "label,")
    for settings in (data(other, source), data([same, other], source), data(same, source, test=other)):
        with pytest.raises(InputError, match=f"other.csv.*{message}"):
            read_inputs(settings, tmp_path)


@pytest.mark.parametrize(
    ("source", "target"), [("w,h,d", "r,g"), ("f0,f1", "f0,f1,f2"), ("w,h,d", "0,1,2,3")]
)
def test_features_of_another_kind_may_have_another_width(tmp_path, source, target):
    settings = data(table(tmp_path, "t.csv", target), table(tmp_path, "s.csv", source, "label,"))
    assert read_inputs(settings, tmp_path).target.features().shape == (2, target.count(",") + 1)


@pytest.mark.parametrize("text", ["d,w,h\n3,1,2\n", "1,2,3\n", "id,2,0,1\na,3,1,2\n", ",2,0,1\n0,3,1,2\n"])
def test_a_source_model_gives_the_order_and_the_names(tmp_path, text):
    model = Description(classes=["mug", "pen"], input="features", columns=["w", "h", "d"])
    write(tmp_path / "model" / DESCRIPTION_FILE, model.model_dump_json())
    write(tmp_path / "t.csv", text)
    target = read_inputs(data("t.csv", None, source_model="model"), tmp_path).target
    assert (target.columns, target.features().tolist()) == (["w", "h", "d"], [[1, 2, 3]])


@pytest.mark.parametrize("header", ["", "0,1,2\n"])
def test_a_table_with_no_names_has_no_columns(tmp_path, header):
    assert read_domain(write(tmp_path / "t.csv", header + "4,5,6\n"), labelled=False).columns == []


def test_an_npz_file_may_name_its_columns(tmp_path):
    np.savez(tmp_path / "t.npz", features=[[3, 1, 2]], columns=["D", "w", "h"])
    assert read_domain(tmp_path / "t.npz", labelled=False, order=list("whd")).features().tolist() == [
        [1, 2, 3]
    ]


def test_targets_of_different_kinds_are_refused(root):
    with pytest.raises(InputError, match=r"holds images, but .*t\.csv holds 3 features"):
        read_inputs(data(["a", table(root, "t.csv", "w,h,d")]), root)


def test_one_of_several_targets_can_be_its_own_truth(root):
    write(root / "c/mug/1.png", b"one")
    assert read_inputs(data(["b", "c"], truth="c"), root).truth == {"c/mug/1.png": "mug"}


def test_an_answer_follows_its_picture_when_a_second_target_is_added(root):
    alone = read_inputs(data("a"), root).target
    both = read_inputs(data(["b", "a"]), root).target
    answers = match_labels([Label("1.png", "mug", sha256=alone.digests[0])], Finder(both), ["mug", "pen"])
    assert [both.file(row) for row in answers] == [root / "a/1.png"]


@pytest.mark.slow
def test_reading_data_is_quick_to_import_and_sets_no_limit():
    code = (
        "import csv, sys; limit = csv.field_size_limit(); import adapt.data.inputs, adapt.data.embedding;"
        "print(*{'PIL', 'onnxruntime', 'scipy'} & set(sys.modules), csv.field_size_limit() - limit)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0\n"

"""The data that params.yaml names: any root, several targets, named columns, and arrays in memory."""

from pathlib import Path

import numpy as np
import pytest

from adapt.config.params import Data
from adapt.data.domains import Domain, read_domain
from adapt.data.embedded import Embedded
from adapt.data.inputs import check_inputs, current_image_ids, data_paths, read_inputs
from serve.errors import InputError
from tests.helpers.files import write, write_images

ROWS = np.arange(12.0).reshape(4, 3)


def data(target, source="source", **others):
    return Data(source=source, target="", **others).model_copy(update={"target": target})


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
        stored = Domain.model_validate_json(found.relative_to(start).model_dump_json()).under(root)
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

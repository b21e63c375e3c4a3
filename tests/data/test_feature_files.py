import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.io import savemat
from scipy.sparse import csc_array

from adapt.data.domains import read_domain
from adapt.data.feature_files import read_feature_file
from serve.errors import InputError
from tests.helpers.files import seeded, write

FEATURES = np.array([[0.5, -1.25, 3], [1000, 0.25, 0]])
TABLE = "id,label,x,y,z\n007,mug,0.5,-1.25,3\nb,NA,1000,0.25,0\n"
BARE = "0.5,-1.25,3\n1000,0.25,0\n"


def contents(path):
    domain = read_domain(path, labelled=True)
    assert (domain.kind, domain.features().dtype) == ("features", np.float32)
    return domain.ids, domain.labels, domain.features().tolist()


@pytest.mark.parametrize(
    ("extras", "ids", "labels"),
    [
        ({"ids": ["007", "b"], "labels": ["mug", "猫"]}, ["007", "b"], ["mug", "猫"]),
        ({"labels": [3, 10]}, ["0", "1"], ["3", "10"]),
        ({"Labels": [[3.0], [10.0]]}, ["0", "1"], ["3", "10"]),
        ({"labels": [b"mug", b"pen"]}, ["0", "1"], ["mug", "pen"]),
    ],
)
def test_npz(tmp_path, extras, ids, labels):
    np.savez(tmp_path / "f.npz", features=FEATURES, **extras)
    assert contents(tmp_path / "f.npz") == (ids, labels, FEATURES.tolist())


@pytest.mark.parametrize(
    ("variables", "labels"),
    [
        ({"fts": FEATURES, "labels": [1, 2]}, ["1", "2"]),
        ({"fea": csc_array(FEATURES), "gnd": [[1.0], [2.0]]}, ["1", "2"]),
        ({"features": FEATURES, "labels": np.array(["mug", "desk lamp"], object)}, ["mug", "desk lamp"]),
        ({"features": FEATURES, "labels": ["mug", "desk lamp"]}, ["mug", "desk lamp"]),
    ],
    ids=["row", "sparse and column", "cells", "padded characters"],
)
def test_mat(tmp_path, variables, labels):
    savemat(tmp_path / "f.mat", variables)
    assert contents(tmp_path / "f.mat") == (["0", "1"], labels, FEATURES.tolist())


TABLES = {
    "clean": TABLE,
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "Windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "title and empty rows": "Features of 2024,,,,\n\n" + TABLE.replace("\n", "\n,,,,\n"),
    "case and spaces": TABLE.replace("id,label", "ID,Class").replace(",", " , "),
    "padded": TABLE.replace("\n", ",,\n"),
    "typeset minus and exponent": TABLE.replace("-", "−").replace("1000", "1E+03"),
    "label last": "id,x,y,z,label\n007,0.5,-1.25,3,mug\nb,1000,0.25,0,NA\n",
    "numpy's header": "# " + TABLE,
    "index as id": TABLE.removeprefix("id"),
    "index beside id": ",id,label,x,y,z\n0,007,mug,0.5,-1.25,3\n1,b,NA,1000,0.25,0\n",
    "index saved twice": ",Unnamed: 0,id,label,x,y,z\n0,0,007,mug,0.5,-1.25,3\n1,1,b,NA,1000,0.25,0\n",
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_table_as_people_save_it(tmp_path, text):
    assert contents(write(tmp_path / "f.CSV", text)) == (["007", "b"], ["mug", "NA"], FEATURES.tolist())


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        BARE.replace(",", " "),
        BARE.replace(",", ";").replace(".", ","),
        "My features\n" + BARE,
        "x,y,z\n" + BARE,
        "0,1,2\n" + BARE,
        ",0,1,2\n0,0.5,-1.25,3\n1,1000,0.25,0\n",
        "index,0,1,2\n0,0.5,-1.25,3\n1,1000,0.25,0\n",
    ],
)
def test_a_table_of_numbers_alone(tmp_path, text):
    file = read_feature_file(write(tmp_path / "f.csv", text))
    assert (file.ids, file.labels, file.features.tolist()) == (["0", "1"], None, FEATURES.tolist())


@seeded
@given(
    features=arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    separator=st.sampled_from(",;\t "),
)
def test_what_numpy_saves_comes_back_exactly(tmp_path_factory, features, separator):
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    np.savetxt(path, features, delimiter=separator)
    assert read_feature_file(path).features.tolist() == features.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no features"),
        ("id,label,x\n", "holds no features"),
        (BARE, "has no labels"),
        *((TABLE.replace("0.25", bad), "row 3: .* not finite") for bad in ("nan", "-inf", "1e39", "", "NA")),
        (TABLE.replace("0.25", "#DIV/0!"), "row 3: '#DIV/0!' is not a number"),
        (TABLE.replace("1000", '"1,000"'), "row 3: .* one decimal mark"),
        (TABLE.replace("1000", '"1,000.5"'), "row 3: .* no unit or thousands separator"),
        (TABLE.replace(",0\n", "\n"), "row 3: 4 cells, not 5"),
        (TABLE.replace("NA", "1 0"), "row 3: '1 0' is several labels"),
        (TABLE + "c,mug;NA,1,2,3\n", "row 4: 'mug;NA' is several labels"),
        (TABLE.replace("0.25", "#") + "c,mug,1,2,3\n", "row 3: '#' is not a number"),
        (TABLE.replace("NA", ""), "row 3: the label is missing"),
        (TABLE.replace("\nb", "\n007"), "row 2 and row 3 have the same id '007'"),
        (TABLE.replace("\nb", "\n"), "row 3: the id is empty"),
        (TABLE.replace(",x", ",class"), "two columns of labels"),
    ],
)
def test_an_unusable_table(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        contents(write(tmp_path / "f.csv", text))


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"X": FEATURES}, "needs an array named 'features', but has 'x'"),
        ({"features": FEATURES[0]}, r"shape \(3,\)"),
        ({"features": [[1, 2], [np.nan, 4]]}, "row 1: .* not finite"),
        ({"features": FEATURES, "labels": [1, 2, 3]}, "one for each row"),
        ({"features": FEATURES, "labels": np.array(["a", "b"], object)}, r"astype\(str\)"),
    ],
)
def test_unusable_arrays(tmp_path, named, message):
    np.savez(tmp_path / "f.npz", **named)
    with pytest.raises(InputError, match=message):
        contents(tmp_path / "f.npz")


@pytest.mark.parametrize(("name", "message"), [("f.npz", "numpy.savez"), ("f.mat", "-v7")])
def test_a_damaged_file(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        contents(write(tmp_path / name, b"PK half"))


def test_a_targets_labels_are_never_read(tmp_path):
    np.savez(tmp_path / "f.npz", features=FEATURES, labels=np.array([None], object))
    for path in (tmp_path / "f.npz", write(tmp_path / "f.csv", TABLE)):
        domain = read_domain(path, labelled=False)
        assert (domain.labels, domain.features().tolist()) == (None, FEATURES.tolist())


def test_features_follow_their_rows_and_notice_a_change(tmp_path):
    domain = read_domain(write(tmp_path / "f.csv", BARE), labelled=False)
    assert domain.take([1]).features().tolist() == [[1000, 0.25, 0]]
    write(domain.path, BARE.replace("1000", "1001"))
    with pytest.raises(InputError, match="has changed"):
        domain.features()


@pytest.mark.parametrize("name", ["target", "Class_ID"])
def test_the_labels_numbers_are_not_taken_for_a_feature(tmp_path, name):
    table = f"a,{name},label\n0.1,0,mug\n0.2,1,pen\n0.3,{{}},mug\n"
    assert read_feature_file(write(tmp_path / "t.csv", table.format(5))).features.shape == (3, 2)
    with pytest.raises(InputError, match="repeats the labels"):
        read_feature_file(write(tmp_path / "t.csv", table.format(0)))

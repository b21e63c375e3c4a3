"""labels.csv and the truth."""

import numpy as np
import pytest

from adapt.data.domains import read_domain
from adapt.data.finder import Finder
from adapt.data.labels import Label, match_labels, read_labels, write_labels
from adapt.data.truth import read_truth
from serve.errors import InputError
from tests.helpers.files import write, write_images
from tests.helpers.tiny_model import picture

CLASSES = ["007", "NA", "desk lamp", "mug"]
TRUTH = {"mug/a.png": "mug", "mug/café.png": "mug", "stapler/b.png": "stapler"}


@pytest.fixture
def pool(tmp_path):
    return read_domain(write_images(tmp_path / "pool", *TRUTH), labelled=False)


def answers(labels, domain):
    return {label.id: label.label for label in match_labels(labels, Finder(domain), CLASSES).values()}


def test_labels_come_back_as_written(tmp_path):
    labels = [Label("=a.png", "007", 2, "audit", "0e" * 32), Label("猫, 1.png", "NA"), Label("-1", "@home")]
    write_labels(tmp_path / "labels.csv", labels)
    assert read_labels(tmp_path / "labels.csv") == labels


def test_a_half_answered_batch_with_a_repeat(tmp_path):
    text = "id,label,round,kind\na,mug,2.0,Audit\nb,,2,\nc,skip\na,Mug,3,\n"
    assert read_labels(write(tmp_path / "l.csv", text)) == [Label("a", "mug", 2, "audit"), Label("c", "skip")]


@pytest.mark.parametrize("typed", ["2", "02", "2.0", "2,00", "2E+00", "２"])
def test_a_round_as_people_save_it(tmp_path, typed):
    assert read_labels(write(tmp_path / "l.csv", f"id;label;round\na;mug;{typed}\n")) == [
        Label("a", "mug", 2)
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x/a,mug\nb,pen\nx\\a,pen", "'mug' in row 2 and 'pen' in row 4"),
        (",mug", "row 2: the label 'mug' has no id"),
        ("a,mug,-1", "row 2: the round '-1'"),
        ("a,mug,1.5", "row 2: the round '1.5'"),
        ("a,mug,NaN", "row 2: the round 'NaN'"),
        ("a,mug,1,querry", "Did you mean 'query'"),
        ("a,mug,1,query,1.2E+63", "not 64 hex digits"),
    ],
)
def test_unusable_labels(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(tmp_path / "labels.csv", f"id,label,round,kind,sha256\n{rows}\n"))


@pytest.mark.parametrize(
    "typed", ["mug\\café.png", "./mug/café.png", "MUG/Café.PNG", "mug/cafe\u0301.png", "{pool}/mug/café.png"]
)
def test_an_id_as_people_type_it(pool, typed):
    matched = match_labels([Label(typed.format(pool=pool.path), "mug", 3)], Finder(pool), CLASSES)
    assert matched == {1: Label("mug/café.png", "mug", 3)}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Desk  Lamp", "desk lamp"),
        ("desk\u00a0lamp", "desk lamp"),
        ("ｍｕｇ", "mug"),
        ("7", "007"),
        ("NA", "NA"),
        ("Unknown", "unknown"),
        ("SKIP", "skip"),
    ],
)
def test_a_class_as_people_type_it(pool, typed, meant):
    assert answers([Label("mug/a.png", typed)], pool) == {"mug/a.png": meant}


def test_a_new_class_is_a_typo_or_must_be_listed(pool):
    with pytest.raises(InputError, match=r"Did you mean 'mug'\?.*classes add"):
        answers([Label("mug/a.png", "mugg")], pool)


def test_a_loose_spelling_that_fits_two_ids_matches_neither(tmp_path, capsys):
    domain = read_domain(write(tmp_path / "f.csv", "id,x\nAb,1\naB,2\n"), labelled=False)
    assert answers([Label("aB", "mug"), Label("ab", "NA")], domain) == {"aB": "mug"}
    assert "'ab'" in capsys.readouterr().err


def test_an_answer_follows_a_moved_file_and_not_a_replaced_one(pool, capsys):
    labels = [Label(pool.ids[row], "mug", sha256=pool.digests[row]) for row in (0, 1)]
    pool.file(0).rename(pool.path / "moved.png")
    write(pool.file(1), picture("blue"))
    assert answers(labels, read_domain(pool.path, labelled=False)) == {"moved.png": "mug"}
    assert "changed since they were labelled: 'mug/café.png'" in capsys.readouterr().err


def test_a_reordered_source_is_named_as_a_cause_of_changed_hashes(tmp_path, capsys):
    path = write(tmp_path / "t.csv", "w,h\n1,2\n")
    labels = [Label("0", "mug", sha256=read_domain(path, labelled=False).digests[0])]
    assert answers(labels, read_domain(path, labelled=False, order=["h", "w"])) == {}
    assert "reordered the source's columns" in capsys.readouterr().err


def test_copies_cannot_have_two_answers(pool):
    write(pool.path / "copy.png", pool.file(0).read_bytes())
    with pytest.raises(InputError, match="exact copies"):
        answers([Label("mug/a.png", "mug"), Label("copy.png", "NA")], read_domain(pool.path, labelled=False))


def test_labels_for_another_pool(pool):
    with pytest.raises(InputError, match=r"an id there looks like 'mug/a\.png'"):
        answers([Label("a.png", "mug")], pool)


def test_truth_from_a_table_a_list_or_folders(pool, tmp_path, capsys):
    table = write(tmp_path / "t.csv", "ID;Label\nmug\\a.png;Mug\nmug/café.png;mug\nstapler/b.png;stapler\n")
    listed = write(pool.path / "list.txt", "".join(f"{id} {label}\n" for id, label in TRUTH.items()))
    renamed_copies = write_images(tmp_path / "sorted", "mug/1.png", "mug/2.png", "stapler/3.png")
    for path in (table, listed, pool.path, renamed_copies):
        assert read_truth(path, pool, CLASSES) == TRUTH
    assert capsys.readouterr().err == ""


def test_truth_from_the_targets_own_feature_file(tmp_path):
    np.savez(tmp_path / "f.npz", features=[[1], [2]], labels=[7, 8])
    for path in (tmp_path / "f.npz", write(tmp_path / "f.csv", "x,label\n1,7\n2,8\n")):
        assert read_truth(path, read_domain(path, labelled=False), CLASSES) == {"0": "007", "1": "8"}


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["mug", "mug", ""], "covers 2 of the target's 3 examples, and not 'stapler/b.png'"),
        (["mug", "desk_lamp", "pen"], "'desk_lamp' is not the source's 'desk lamp'"),
        (["1", "1", "2"], "names none of the source's classes"),
    ],
)
def test_doubtful_truth_is_kept_with_a_warning(pool, tmp_path, capsys, labels, warning):
    given = dict(zip(pool.ids, labels, strict=True))
    path = write(tmp_path / "t.csv", "id,label\n" + "\n".join(map(",".join, given.items())))
    assert read_truth(path, pool, CLASSES) == {id: label for id, label in given.items() if label}
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n", "no rows"),
        ("photo,kind\nmug/a.png,mug\n", "columns id,label"),
        ("id,label\nmug/a.png,mug\nMUG/A.png,pen\n", "both 'mug' and 'pen'"),
    ],
)
def test_unusable_truth(pool, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_truth(write(tmp_path / "t.csv", text), pool, CLASSES)

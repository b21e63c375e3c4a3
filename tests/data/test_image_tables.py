"""Labelled images as a table, or as a Hugging Face image folder."""

import json

import pytest

from adapt.config.params import Data
from adapt.data.class_file import read_class_file
from adapt.data.domains import read_domain
from adapt.data.inputs import read_inputs
from adapt.workspace import fingerprints, layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from tests.helpers.files import write, write_images
from tests.helpers.servers import acclimate
from tests.helpers.workspaces import init

LABELS = {"images/a.png": "mug", "images/b, 1.png": "007", "images/c.png": "mug"}


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path, *LABELS, "new/x.png", "new/deep/y.png", "later/x.png")


def labels(**data):
    source = read_inputs(Data(**{"target": "new"} | data)).source
    return dict(zip(source.ids, source.labels, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        'file,label\nimages/a.png,mug\n"images/b, 1.png",007\nimages/c.png,mug\n',
        "\ufeffStock\r\n\r\nSKU;Category;FileName\r\n1;mug;a.png\r\n2;007;b, 1.png\r\n;;\r\n3;mug;c.png\r\n",
        "CLASS\tPath\nmug\t.\\images\\a.png\n007\timages/b, 1.png\nmug\timages/c.png\nmug\timages/a.png\n",
        'id,label\na.png,mug\n"b, 1.png",007\nc.png,mug\n',
        ',image_id,label\n0,a,mug\n1,"b, 1",007\n2,c,mug\n',
        'image,label,split\na.png,mug,train\n"b, 1.png",007,val\nc.png,mug,train\nd.png,pen,test\n',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert labels(source=write(tmp_path / "t.csv", text).name) == LABELS


def test_other_columns_are_named_with_flags(tmp_path, capsys):
    write(tmp_path / "t.csv", 'Foto,Sorte,label\na.png,mug,x\n"b, 1.png",007,y\nc.png,mug,z\n')
    with pytest.raises(InputError, match="--file-column"):
        labels(source="t.csv")
    init("work", "--source=t.csv", "--target=new", "--file-column=foto", "--label-column=SORTE")
    assert "Classes: 007 (1), mug (2)." in capsys.readouterr().err
    assert Workspace(tmp_path / "work").read_inputs().source.labels == list(LABELS.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,kind\na.png,mug\n", "no column for the label.*--label-column"),
        ("file,label,category\na.png,mug,kitchen\n", "any of 'label', 'category'"),
        ("file,label\na.png,mug\na.png,pen\n", "row 3.*already has the label 'mug'"),
        ("file,label\na.png,mug\nc.png,\n", "no class for 'images/c.png'"),
        ('file,label\na.png,mug\nc.png,pen\n"b, 1.png",mug;pen\n', "several labels"),
        ("file,label\nq.png,mug\n", "none of the files"),
        ("file,label\nx.png,mug\n", "any of 'later', 'new'"),
        ("file,label\n", "no rows"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        labels(source=write(tmp_path / "t.csv", text).name)


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_a_hugging_face_folder_with_splits(tmp_path, name):
    splits = {"train": {"1.png": 0, "2.png": 1}, "test": {"3.png": 1}}
    write_images(tmp_path / "set", *(f"{split}/{file}" for split, files in splits.items() for file in files))
    for split, files in splits.items():
        lines = ["file_name,label", *(f"{file},{label}" for file, label in files.items())]
        if name.endswith("jsonl"):
            lines = [json.dumps({"file_name": file, "label": label}) for file, label in files.items()]
        table = write(tmp_path / "set" / split / name, "\n".join(lines))
    workspace = Workspace(init(tmp_path / "work", "--source=set", "--test=set", "--target=new").root)
    inputs, before = workspace.read_inputs(), fingerprints.data(workspace.params(), workspace)
    assert (inputs.source.ids, inputs.source.labels) == (["train/1.png", "train/2.png"], ["0", "1"])
    assert (inputs.test.ids, inputs.test.labels) == (["test/3.png"], ["1"])
    write(table, table.read_text().replace("1", "10"))
    assert fingerprints.data(workspace.params(), workspace) != before


def test_a_mistyped_column_of_the_source_is_refused(tmp_path):
    write(tmp_path / "t.csv", "file,species,label\na.png,mug,0\nc.png,pen,1\n")
    with pytest.raises(InputError, match=r"no column 'specis'.*species"):
        labels(source="t.csv", label_column="specis")


@pytest.mark.parametrize("name", ["path", "file", "image"])
def test_features_may_have_a_class_that_is_named_like_a_column(tmp_path, name):
    write(tmp_path / "t.csv", f"id,label,f0,f1\n1,lane,0.1,0.2\n2,{name},0.3,0.4\n")
    assert labels(source="t.csv", target="t.csv") == {"1": "lane", "2": name}


def test_metadata_never_overrules_class_folders_unasked(tmp_path, caplog):
    by_folder = {"cup/1.png": "cup", "mug/2.png": "mug", "pen/3.png": "pen"}
    write_images(tmp_path / "set", *by_folder)
    table = "file_name,category,split\ncup/1.png,{},train\nmug/2.png,{},train\npen/3.png,{},train\n"
    for text in (table.format(0, 1, 2), "camera,label\nfront,good\n"):
        write(tmp_path / "set/metadata.csv", text)
        assert labels(source="set") == by_folder
    write(tmp_path / "set/metadata.csv", table.format("kitchen", "kitchen", "office"))
    with pytest.raises(InputError, match=r"could be its folders.*--label-column"):
        labels(source="set")
    write_images(tmp_path, "set/pen/4.png")
    assert set(labels(source="set", label_column="category").values()) == {"kitchen", "office"}
    assert "does not list: 'pen/4.png'" in caplog.text


def test_each_add_of_captured_images_counts_them(tmp_path, monkeypatch, capsys):
    write(tmp_path / "classes.txt", "mug\npen\n")
    monkeypatch.chdir(init("work", "--classes=classes.txt", "--target=new").root)
    (share := layout.CAPTURE / "random").mkdir(parents=True)
    for size, name in enumerate("ac", 2):
        (tmp_path / f"images/{name}.png").rename(share / f"00-{name}.png")
        written = layout.PARAMS.stat().st_mtime_ns
        acclimate("add", "--captured")
        assert f"grown from {size} to {size + 1}" in capsys.readouterr().err
        assert layout.PARAMS.stat().st_mtime_ns > written


@pytest.mark.parametrize("names", [("new/x.png", "new/deep/y.png"), ("x.png", "y.png"), ("x", "deep/y")])
def test_a_truth_table_names_the_targets_files_in_any_way(tmp_path, names):
    write(tmp_path / "classes.txt", "mug\npen\n")
    write(tmp_path / "truth.csv", "Filename,Class\n{},mug\n{},lamp\n".format(*names))
    inputs = read_inputs(Data(classes="classes.txt", target="new", truth="truth.csv"))
    assert inputs.truth == {"x.png": "mug", "deep/y.png": "lamp"}


@pytest.mark.parametrize(
    ("files", "role", "cause"),
    [
        ({"train/metadata.csv": "file_name,product\n1.png,mug"}, "source", "no column for the label"),
        ({"metadata.csv": "file_name,label\ntrain/1.png,mug"}, "test", "no labelled split named test"),
    ],
)
def test_splits_are_never_taken_for_classes_or_for_each_other(tmp_path, files, role, cause):
    write_images(tmp_path / "set", "train/1.png", "test/2.png")
    for name, text in files.items():
        write(tmp_path / "set" / name, text)
    with pytest.raises(InputError, match=cause):
        read_domain(tmp_path / "set", labelled=True, use=role)


@pytest.mark.parametrize("text", ["id,label\nx,mug\n", "id,filename,label\n7,x.png,mug\n"])
def test_a_kaggle_table_serves_as_the_truth_and_captured_images_may_be_absent(tmp_path, text):
    write(tmp_path / "classes.txt", "mug\npen\n")
    data = Data(classes="classes.txt", target=["new", "captured"], truth=write(tmp_path / "t.csv", text).name)
    assert read_inputs(data).truth == {"x.png": "mug"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.txt", "1: apple\n0: pear\n"),
        ("c.txt", "1 pear\n\n2 apple"),
        ("c.txt", "# my outputs\nnames:\n  0: pear\n  1: apple\n"),
        ("c.txt", "```\n0: pear\n1: apple\n```\n"),
        ("c.csv", "Index;Name\n1;apple\n0;pear"),
    ],
)
def test_a_models_numbered_outputs_are_put_in_order(tmp_path, name, text):
    assert list(read_class_file(write(tmp_path / name, text), of_outputs=True)) == ["pear", "apple"]


def test_a_copy_of_the_project_reads_its_own_files_and_add_keeps_the_answers(tmp_path, monkeypatch):
    write(tmp_path / "t.csv", "file,label\na.png,mug\nc.png,pen\n")
    init("work", "--source", tmp_path / "t.csv", "--target=new")
    monkeypatch.chdir(tmp_path.rename(moved := tmp_path.with_name(f"{tmp_path.name}-moved")) / "work")
    acclimate("labels", "import", write(moved / "answers.csv", "id,label\nx.png,pen\n"))
    for _ in range(2):
        acclimate("add", moved / "later")
    assert Workspace().params().data.target == ["../new", "../later"]
    acclimate("labels", "import", write(moved / "answers.csv", "id,label\nlater/x.png,mug\nnew/x.png,pen\n"))
    assert [line.split(",")[1] for line in (moved / "work/labels.csv").read_text().split()] == [
        "label",
        "pen",
        "mug",
    ]
    with pytest.raises(InputError, match="does not exist"):
        acclimate("add", "nowhere")

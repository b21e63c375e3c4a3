"""Image folders and image lists."""

import hashlib
import os
import re

import pytest

from adapt.data.domains import Domain, read_domain, report_duplicates, source_classes
from serve.errors import InputError
from tests.helpers.files import write, write_images
from tests.helpers.tiny_model import picture

IDS = ["desk lamp/café 1.png", "mug/a.png", "mug/old/b.png"]
LABELS = ["desk lamp", "mug", "mug"]
LIST = "desk lamp/café 1.png desk lamp\nmug/a.png mug\nmug/old/b.png mug\n"


@pytest.fixture
def folder(tmp_path):
    return write_images(tmp_path / "photos", *IDS)


def test_a_folder(folder):
    domain = read_domain(folder, labelled=True)
    assert (domain.kind, domain.ids, domain.labels) == ("images", IDS, LABELS)
    assert domain.digests[1] == hashlib.sha256((folder / "mug/a.png").read_bytes()).hexdigest()
    assert Domain.model_validate_json(domain.model_dump_json()) == domain
    part = domain.take([2, 0])
    assert (part.file(0), part.labels) == (folder / IDS[2], ["mug", "desk lamp"])
    assert part.digests == [domain.digests[2], domain.digests[0]]


def test_an_unlabelled_domain_holds_no_labels(folder):
    assert read_domain(folder, labelled=False).labels is None


def test_what_systems_and_tools_leave_behind_is_ignored_in_silence(folder, capsys):
    for name in (".DS_Store", "mug/Thumbs.db", "mug/._a.png", "__MACOSX/mug/a.png", ".cache/a.png"):
        write(folder / name, picture("red"))
    write(folder / "mug/a.xml", "<annotation/>")
    assert read_domain(folder, labelled=True).ids == IDS
    assert capsys.readouterr().err == ""


def test_an_image_counts_whatever_its_extension(tmp_path, capsys):
    names = ["a.JPG", "b.jpeg", "c", "d.txt", "e.HEIC"]
    write_images(tmp_path, *names)
    write(tmp_path / "empty.png", b"")
    write(tmp_path / "clip.mov", b"moov")
    # The empty file stays, to be reported when it is decoded.
    assert read_domain(tmp_path, labelled=False).ids == [*names, "empty.png"]
    assert "'clip.mov'" in capsys.readouterr().err


def test_links_are_followed_but_not_in_circles(folder, tmp_path, capsys):
    (folder / "pen").symlink_to(write_images(tmp_path / "elsewhere", "c.png"))
    (folder / "mug/up").symlink_to(folder)
    (folder / "mug/broken.png").symlink_to("gone")
    os.mkfifo(folder / "mug/pipe.png")
    assert read_domain(folder, labelled=True).ids == [*IDS, "pen/c.png"]
    assert "mug/broken.png" in capsys.readouterr().err


def test_duplicates_are_reported(folder, capsys):
    report_duplicates(read_domain(folder, labelled=True))
    assert capsys.readouterr().err == ""
    for name in ("mug/copy.png", "pen/copy.png"):
        write(folder / name, (folder / "mug/a.png").read_bytes())
    report_duplicates(read_domain(folder, labelled=True))
    message = "2 of 5, 1 of them under another label ('pen/copy.png' is a copy of 'mug/a.png')"
    assert message in capsys.readouterr().err


def test_classes_are_sorted_text_and_unknown_is_not_one(tmp_path):
    write_images(tmp_path, "NA/a.png", "007/a.png", "Unknown/a.png", "猫/a.png", "10/a.png")
    assert source_classes(read_domain(tmp_path, labelled=True)) == ["007", "10", "NA", "猫"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no images"),
        (["mug/a.png", "unknown/a.png"], "at least two classes.*only 'mug'"),
        (["all/mug/a.png", "all/pen/a.png"], "only 'all'.*one subfolder per class"),
        (["mug/a.png", "loose.png"], "no class for 'loose.png'"),
        (["train/mug/a.png", "val/mug/a.png", "pen/a.png"], "splits 'train', 'val', but also 'pen'"),
        (["mug/a.png", "skip/a.png"], "reserved"),
        (["desk lamp/a.png", "Desk  lamp/a.png"], "differ only in letter case, spacing"),
    ],
)
def test_an_unusable_source(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        source_classes(read_domain(write_images(tmp_path, *names), labelled=True))


def test_a_path_that_is_no_domain(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_domain(tmp_path / "typo", labelled=False)
    with pytest.raises(InputError, match="unpack it first"):
        read_domain(write(tmp_path / "photos.zip", b"PK"), labelled=False)


@pytest.mark.parametrize(
    "text",
    [
        LIST,
        "\ufeff" + LIST.replace("\n", "\r\n"),
        "# my photos\n\n" + LIST.replace("\n", "  \n\n"),
        LIST.replace(".png ", ".png\t"),
        LIST.replace("/", "\\"),
        LIST.replace("mug/", "./mug/"),
        LIST.replace("é", "e\u0301"),
        re.sub(r"(.*png) (.*)", r'"\1" "\2"', LIST),
        LIST + "mug/a.png mug\n",
    ],
    ids=["clean", "Windows", "comments", "tabs", "backslashes", "dots", "macOS", "quotes", "repeats"],
)
def test_a_list_gives_what_its_folder_gives(folder, text):
    listed = read_domain(write(folder / "list.txt", text), labelled=True)
    assert listed == read_domain(folder, labelled=True)


def test_a_line_that_names_no_file_is_reported_and_skipped(folder, capsys):
    path = write(folder / "list.txt", f"mug/a.png\nmug/gone.png\n{'long ' * 80}\n")
    assert read_domain(path, labelled=False).ids == ["mug/a.png"]
    assert "'mug/gone.png'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIST + "mug/a.png pen\n", "line 4: 'mug/a.png' is already listed with the label 'mug'"),
        *(
            (f"mug/a.png {one}\nmug/old/b.png {two}\n{IDS[0]} {both}\n", "line 3: .* is several labels")
            for one, two, both in [
                (0, 1, "1 0"),
                (0, 1, "2,3"),
                ("mug", "pen", "pen\tmug"),
                ("mug", "pen", "pen, mug"),
                ("mug", "pen", '"pen" "mug"'),
            ]
        ),
        ("mug/a.png\n", "no class for 'mug/a.png'"),
        ("images/mug/a.png 0\n", "relative to the list's own folder"),
    ],
)
def test_an_unusable_list(folder, text, message):
    with pytest.raises(InputError, match=message):
        read_domain(write(folder / "list.txt", text), labelled=True)


@pytest.mark.parametrize(("image", "label"), [(IDS[0], "desk lamp"), ("mug/c.png", '"desk lamp"')])
def test_quotes_or_a_folder_make_two_words_one_class(folder, image, label):
    write(folder / "mug/c.png", picture("red"))
    path = write(folder / "list.txt", f"mug/a.png desk\nmug/old/b.png lamp\n{image} {label}\n")
    assert read_domain(path, labelled=True).labels == ["desk", "lamp", "desk lamp"]


def test_the_labels_in_a_targets_list_do_not_matter(folder):
    path = write(folder / "list.txt", "mug/a.png 1 0\nmug/a.png 2\n")
    assert read_domain(path, labelled=False).ids == ["mug/a.png"]


@pytest.mark.parametrize(
    ("source", "test"),
    [
        (["train", "valid"], ["test"]),
        (["Training"], ["Testing"]),
        (["train2017"], ["val2017"]),
        (["dev", "training_set"], ["Test Set"]),
        (["seg_train/seg_train"], ["seg_test/seg_test"]),
        (["validation"], ["holdout"]),
    ],
)
def test_a_split_folder_gives_a_source_and_a_test_set_that_share_nothing(tmp_path, source, test):
    write_images(tmp_path, *(f"{split}/{name}/1.png" for split in source + test for name in ("bus", "train")))
    for use, splits in {"source": source, "test": test, None: sorted(source + test)}.items():
        domain = read_domain(tmp_path, labelled=True, use=use)
        assert domain.ids == [f"{split}/{name}/1.png" for split in splits for name in ("bus", "train")]
        assert domain.labels == ["bus", "train"] * len(splits)
    assert len(read_domain(tmp_path, labelled=False)) == 2 * len(source + test)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["train/mug/1.png", "train/pen/1.png", "test/1.png"], ["mug", "pen"]),
        (["bus/day/1.png", "train/day/1.png"], ["bus", "train"]),
        (["test/1.png", "train/1.png"], ["test", "train"]),
    ],
    ids=["an unlabelled split", "vehicles", "no subfolders"],
)
def test_what_is_a_split_and_what_is_a_class(tmp_path, names, labels):
    assert read_domain(write_images(tmp_path, *names), labelled=True, use="source").labels == labels


@pytest.mark.parametrize(("split", "lost"), [("", "ring/notes.txt"), ("train/", "test/ring/1.png")])
def test_a_class_with_no_images_is_named(tmp_path, capsys, split, lost):
    write_images(tmp_path, f"{split}mug/1.png", f"{split}pen/1.png")
    write(tmp_path / lost, b"")
    (tmp_path / f"{split}cup").mkdir()
    assert source_classes(read_domain(tmp_path, labelled=True, use="source")) == ["mug", "pen"]
    assert "no images of the classes 'cup', 'ring'" in capsys.readouterr().err

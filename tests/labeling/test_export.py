"""`acclimate labels export`, and the way back from CVAT and FiftyOne."""

import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from adapt.labeling import cvat
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.labeling import CLASSES, IDS, answers, import_text, repro
from tests.helpers.servers import acclimate
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.usefixtures("waiting")


def export(format):
    acclimate("labels", "export", "--format", format)
    return Path(f"reports/{format}-round-1")


def test_cvat_gets_the_batch_in_order_with_every_class():
    folder = export("cvat")
    images = ElementTree.parse(folder / "annotations.xml").findall("image")
    # CVAT numbers its frames in the order of their names.
    assert [(one.get("id"), one.get("name")) for one in images] == [
        (str(frame), file.name) for frame, file in enumerate(sorted((folder / "images").iterdir()))
    ]
    values = [{field.get("name"): field.text for field in one.iter("attribute")} for one in images]
    assert [one["acclimate_id"] for one in values] == IDS[:4]
    assert [(one.get("guess"), one.get("query_score")) for one in values] == [(None, None)] + [
        ("mug", "0.8")
    ] * 3
    *classes, guess = json.loads((folder / "labels.json").read_bytes())
    assert [label["name"] for label in classes] == [*CLASSES, "unknown", "skip"]
    assert {field["name"] for field in guess["attributes"]} == set(values[1])


@pytest.mark.parametrize("zipped", [False, True])
def test_cvats_tags_come_back_and_its_guesses_do_not(zipped):
    tree = ElementTree.parse(export("cvat") / "annotations.xml")
    for image, label in zip(tree.findall("image"), [CLASSES[0], "", "猫", "007"], strict=True):
        image.set("name", f"images/{image.get('name')}")
        if label:
            ElementTree.SubElement(image, "tag", label=label, source="manual")
    tree.write(file := "annotations.xml")
    if zipped:
        with zipfile.ZipFile(file := "job 1.ZIP", "w") as archive:
            archive.write("annotations.xml")
    acclimate("labels", "import", file)
    assert answers() == [
        (IDS[0], CLASSES[0], 1, "audit"),
        (IDS[2], "猫", 1, "query"),
        (IDS[3], "007", 1, "query"),
    ]


def test_a_cvat_task_of_the_users_own_is_matched_by_name_and_never_by_frame(capsys):
    images = "".join(
        f'<image id="{frame}" name="{name}"><tag label="NA"/></image>'
        for frame, name in enumerate(["other.png", "share/new/x/e.png"])
    )
    import_text(f"<annotations>{images}</annotations>", name="annotations.xml")
    assert answers() == [("x/e.png", "NA", 0, "given")] and "'other.png'" in capsys.readouterr().err


def test_any_file_name_stays_text_in_the_xml():
    name = '"><tag label="NA"> & \x01.png'
    write(Path("new") / name, picture("white"))
    repro([name])
    tree = ElementTree.parse(export("cvat") / "annotations.xml")
    assert [tag.get("label") for tag in tree.iter("tag")] == [cvat.GUESS_TAG]
    ElementTree.SubElement(tree.find("image"), "tag", label="mug")
    import_text(ElementTree.tostring(tree.getroot()), name="annotations.xml")
    assert answers() == [(name, "mug", 1, "query")]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.xml", "<annotations><image", "not valid XML"),
        ("a.xml", '<annotations><track id="0"/></annotations>', "CVAT for images 1.1"),
        (
            "a.xml",
            '<annotations><image name="a.png"><tag label="NA"/><tag label="mug"/></image></annotations>',
            "two",
        ),
        ("a.xml", " " * 201, "export one job at a time"),
        ("a.zip", "not an archive", "cannot be unpacked"),
        ("a.zip", b"PK\x05\x06" + bytes(18), "must hold one annotations.xml"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_an_unusable_cvat_file(name, contents, message, monkeypatch):
    monkeypatch.setattr(cvat, "MAX_XML_BYTES", 200)
    with pytest.raises(InputError, match=message):
        import_text(contents, name=name)


def test_fiftyone_gets_scores_as_attributes_and_its_file_names_import():
    write(Path("new/a.tif"), picture("blue", "TIFF"))
    repro(["a.png", "a.tif"], audit=["a.png"])
    folder = export("fiftyone")
    dataset, files = json.loads((folder / "labels.json").read_bytes()), sorted((folder / "data").iterdir())
    assert dataset["classes"] == [*CLASSES, "unknown", "skip"]
    audit, guess = (dataset["labels"][file.stem] for file in files)
    assert audit is None and (guess["label"], guess["confidence"]) == ("mug", 0.6)
    assert (
        guess["attributes"].items()
        >= {"acclimate_id": "a.tif", "known_score": 0.7, "query_score": 0.8}.items()
    )
    with Image.open(files[1]) as image:
        assert image.format == "JPEG" and image.getpixel((0, 0)) == pytest.approx((0, 0, 255), abs=3)
    import_text(f"id,label\n{files[0].resolve()},NA\n{files[1].name},mug\n")
    assert answers() == [("a.png", "NA", 1, "audit"), ("a.tif", "mug", 1, "query")]


def test_only_open_questions_are_written_and_never_over_a_folder(capsys):
    import_text("id,label\na.png,mug\n")
    Path("new/shelf/b.png").unlink()
    assert len(list((export("cvat") / "images").iterdir())) == 2
    assert "left out 'shelf/b.png'" in capsys.readouterr().err
    with pytest.raises(InputError, match="is there already"):
        export("cvat")
    repro()
    with pytest.raises(InputError, match="no question is waiting"):
        export("fiftyone")

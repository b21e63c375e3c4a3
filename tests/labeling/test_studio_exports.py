"""Label Studio's three exports, in the shapes that 1.23 writes. tests/label_studio reads real ones."""

import csv
import io
import json

import pytest

from serve.errors import InputError
from tests.helpers.labeling import CLASSES, IDS, answers, digest, import_text

pytestmark = pytest.mark.usefixtures("waiting")
every_format = pytest.mark.parametrize("format", ["JSON", "JSON_MIN", "CSV"])

SKIP_BUTTON, NO_CHOICE = None, ""


def pushed(name, kind="query"):
    """The data of a task that `labels push` made. Its picture is longer than the csv module's usual limit."""
    image = "data:image/jpeg;base64," + "A" * 140_000
    return {
        "image": image,
        "acclimate_id": name,
        "round": 1,
        "kind": kind,
        "sha256": digest(name),
        "guess": "mug",
    }


def export(format, tasks, tag="label"):
    """Import `tasks`, each of them its data and then its annotations' choices."""
    nested, flat = [], []
    for number, (data, *choices) in enumerate(tasks, 1):
        annotations = []
        for choice in choices:
            serial = 10 * number + len(annotations)
            result = [{"from_name": tag, "type": "choices", "value": {"choices": [choice]}}] if choice else []
            annotations.append({"id": serial, "result": result, "was_cancelled": choice is SKIP_BUTTON})
            if choice is not SKIP_BUTTON:
                flat.insert(
                    0, data | {"id": number, "annotation_id": serial} | ({tag: choice} if choice else {})
                )
        nested.append({"id": number, "data": data, "annotations": annotations, "predictions": [number]})
    import_export(format, nested, flat)


def import_export(format, nested, flat):
    if format != "CSV":
        return import_text(json.dumps(nested if format == "JSON" else flat), name="export.json")
    writer = csv.DictWriter(text := io.StringIO(), sorted(set().union(*flat)), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(flat)
    return import_text(text.getvalue(), name="export.csv")


@every_format
def test_a_pushed_batch_comes_back(format):
    export(
        format,
        [
            (pushed(IDS[0], "audit"), "007", "007"),
            (pushed(IDS[1]), NO_CHOICE),
            (pushed(IDS[2]), SKIP_BUTTON, CLASSES[0].replace("$", "＄")),
            (pushed(IDS[3]), "=sum"),
            (pushed(IDS[4]), SKIP_BUTTON),
            (pushed(IDS[5]),),
        ],
    )
    skips = [(IDS[4], "skip", 1, "query")] if format == "JSON" else []
    assert answers() == [
        (IDS[0], "007", 1, "audit"),
        (IDS[2], CLASSES[0], 1, "query"),
        (IDS[3], "=sum", 1, "query"),
        *skips,
    ]


@every_format
def test_a_project_that_the_user_filled(format):
    tasks = [
        ({"image": "/data/upload/3/82384394-b.png"}, "NA"),
        ({"image": "/data/local-files/?d=photos/new/shelf/caf%C3%A9%2C%201.png"}, "猫"),
        ({"image": "s3://bucket/new/y/e.png?signature=1"}, "unknown"),
    ]
    export(format, tasks, tag="choice")
    assert answers() == [
        (IDS[1], "NA", 1, "query"),
        (IDS[2], "猫", 1, "query"),
        (IDS[6], "unknown", 0, "given"),
    ]


@every_format
def test_annotations_that_disagree_are_both_named(format):
    with pytest.raises(InputError, match="two answers") as refusal:
        export(format, [(pushed("d.png"), "mug", "NA")])
    assert "annotation 10" in str(refusal.value) and "annotation 11" in str(refusal.value)
    assert answers() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"data": ', "not valid JSON"),
        ('{"classes": [], "labels": {}}', "not a Label Studio export"),
        ("[" * 100_000, "not a Label Studio export"),
        ('[{"annotation_id": 1, "image": "a.png", "animal": "mug"}]', "export the project as JSON"),
        ('[{"annotation_id": 1, "photo": "a.png", "label": "mug"}]', "names no image"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unusable_export(text, message):
    with pytest.raises(InputError, match=message):
        import_text(text, name="export.json")


BOX = {"x": 1, "y": 1, "width": 5, "height": 5, "rectanglelabels": ["mug"]}


def export_results(format, **tasks):
    """Import a task for each file stem, whose one annotation has a value for each of its tags."""
    nested, flat = [], []
    for number, (stem, values) in enumerate(tasks.items(), 1):
        data = {"image": f"/data/upload/1/0a1b2c3d-{stem}.png"}
        result = [{"from_name": tag, "value": value} for tag, value in values.items()]
        nested.append({"id": number, "data": data, "annotations": [{"id": number, "result": result}]})
        nest = json.dumps if format == "CSV" else list
        cells = {
            tag: one["choices"][0] if list(one) == ["choices"] else nest([one]) for tag, one in values.items()
        }
        flat.append(data | {"id": number, "annotation_id": number} | cells)
    import_export(format, nested, flat)


@every_format
def test_a_taxonomy_gives_its_deepest_class(format):
    export_results(
        format,
        a={"tree": {"taxonomy": [["kitchen", "mug"]]}},
        b={"tree": {"taxonomy": [["猫", "tabby"]]}},
        d={"choice": {"choices": ["NA"]}},
    )
    assert [answer[:2] for answer in answers()] == [("a.png", "mug"), ("shelf/b.png", "猫"), ("d.png", "NA")]


@every_format
def test_a_second_choices_tag_is_not_the_class(format, capsys):
    export_results(
        format,
        a={"quality": {"choices": ["blurred"]}, "choice": {"choices": ["mug"]}},
        d={"quality": {"choices": ["unknown"]}},
    )
    assert answers() == [("a.png", "mug", 1, "audit")] and "no class: 'task 2'" in capsys.readouterr().err


@every_format
def test_a_box_is_not_the_class_and_is_named(format, capsys):
    export_results(
        format, a={"label": BOX}, d={"label": BOX | {"choices": ["NA"]}, "choice": {"choices": ["007"]}}
    )
    message = capsys.readouterr().err
    assert answers() == [("d.png", "007", 0, "given")] and "'label'" in message and "'task 1'" in message

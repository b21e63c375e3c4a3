"""An imported answer lands on the picture that the person saw, or on none."""

import json
from pathlib import Path

import pytest

from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.utils.files import file_digest
from tests.helpers.files import write
from tests.helpers.labeling import answers, digest, fill_batch, import_text, refused, repro, rows, swap
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.usefixtures("waiting")

LONG = "a_very_long_name_" * 5


def add_images(*names):
    for number, name in enumerate(names):
        write(Path("new", name), picture((0, 9, number)))


def from_studio(*urls):
    result = [{"from_name": "choice", "value": {"choices": ["mug"]}}]
    tasks = [{"id": 1, "data": {"image": url}, "annotations": [{"id": 1, "result": result}]} for url in urls]
    import_text(json.dumps(tasks), name="export.json")


def test_a_bare_id_means_the_file_as_it_is_now():
    swap("d.png", "x/e.png")
    import_text("id,label\nd.png,mug\nx/e.png,NA\n")
    assert [row["sha256"] for row in rows(layout.LABELS)] == [
        file_digest(Path("new/d.png")),
        file_digest(Path("new/x/e.png")),
    ]


@pytest.mark.parametrize("runs_again", [False, True])
def test_an_id_that_was_asked_about_and_has_changed_is_refused_with_both_readings(runs_again):
    then, now = digest("a.png"), digest("d.png")
    swap("a.png", "d.png")
    if runs_again:
        repro(["a.png"], round=2)
    message = refused("id,label\na.png,mug\nx/e.png,NA\n")
    assert all(part in message for part in ("round 1", "now 'd.png'", then, "'a.png' as it is now", now))
    import_text(f"id,label,sha256\na.png,mug,{then}\na.png,NA,{now}\n")
    assert [(row["label"], row["sha256"]) for row in rows(layout.LABELS)] == [("mug", then), ("NA", now)]


def test_a_typed_row_whose_question_has_changed_stops_the_run_with_both_readings():
    then, now = digest("a.png"), digest("d.png")
    write(layout.LABELS, "id,label,sha256\nA.png,mug\nshelf/b.png,NA\n")
    swap("a.png", "d.png")
    with pytest.raises(InputError, match=f"{then}.*{now}") as refusal:
        repro()
    assert "shelf/b.png" not in str(refusal.value)
    write(layout.LABELS, layout.LABELS.read_text().replace("mug", f"mug,{then}"))
    repro()
    assert Workspace().run_record().answers[0].sha256 == digest("d.png") == then


def test_a_name_may_be_used_again_once_its_earlier_question_is_answered():
    import_text("id,label\na.png,mug\n")
    swap("a.png", "d.png")
    repro(["a.png"], round=2)
    import_text("id,label\na.png,NA\n")
    assert rows(layout.LABELS)[1]["sha256"] == digest("a.png")


def test_what_went_out_with_a_hash_is_matched_by_it():
    fill_batch("mug")
    batch = layout.TO_LABEL.read_text()
    scored = f"id,label,rank,sha256\nx/e.png,NA,1,{digest('x/e.png')}\n"
    swap("a.png", "d.png")
    swap("x/e.png", "y/e.png")
    repro()
    import_text(batch)
    import_text(scored)
    assert answers() == [("d.png", "mug", 1, "audit"), ("y/e.png", "NA", 0, "given")]


@pytest.mark.parametrize(
    ("files", "url"),
    [
        (["1.png", "day2/1.png"], "/data/upload/1/0a1b2c3d-1.png"),
        (["1.png", "day2/1.png"], "/data/local-files/?d=elsewhere/1.png"),
        (["p/1.png", "q/p/1.png"], "/data/local-files/?d=p/1.png"),
        (["my_cat.png", "my cat.png"], "/data/upload/1/0a1b2c3d-my_cat.png"),
        (["f1.png", "f(1).png"], "/data/upload/1/0a1b2c3d-f1.png"),
        (["p/f.png", "q/f.png", "f-2.png"], "f-2.png"),
        ([f"{LONG}1.png", f"{LONG}2.png"], f"/data/upload/1/0a1b2c3d-{LONG[:70]}_Xy3kQ9z.png"),
    ],
    ids=["shortened", "other folder", "nested", "spaces", "brackets", "numbered", "cut"],
)
def test_a_name_from_a_tool_that_fits_two_pictures_is_refused(files, url, capsys):
    add_images(*files)
    repro()
    with pytest.raises(InputError, match="ambiguous") as refusal:
        from_studio(url)
    assert all(repr(name) in str(refusal.value) for name in files)
    with pytest.raises(InputError, match="ambiguous") as refusal:  # So the exit status is not 0.
        from_studio(url, "/data/upload/1/0a1b2c3d-d.png")
    assert answers() == [("d.png", "mug", 0, "given")] and repr(files[1]) in str(refusal.value)
    assert "1 new" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("url", "meant"),
    [
        ("/data/local-files/?d=new/1.png", "1.png"),
        ("/data/local-files/?d=copy/day2/1.png", "day2/1.png"),
        ("/data/upload/1/0a1b2c3d-my_cat_1.png", "my cat (1).png"),
        (f"/data/upload/1/0a1b2c3d-{LONG[:70]}_Xy3kQ9z.png", f"{LONG}.png"),
    ],
    ids=lambda value: value[:24],
)
def test_a_name_from_a_tool_that_fits_one_picture_is_found(url, meant):
    add_images("1.png", "day2/1.png", "my cat (1).png", f"{LONG}.png")
    from_studio(url)
    assert answers() == [(meant, "mug", 0, "given")]


def test_a_table_names_both_files_of_one_name_and_takes_a_whole_id_as_it_is():
    assert "'x/e.png', 'y/e.png'" in refused("id,label\ne.png,mug\n")
    add_images("e.png")
    import_text("id,label\ne.png,mug\n")
    assert answers() == [("e.png", "mug", 0, "given")]


def test_the_answer_for_a_deleted_file_does_not_pass_to_its_namesake():
    repro(["x/e.png"])
    Path("new/x/e.png").unlink()
    assert "is gone" in refused("id,label\ne.png,mug\n")


def test_a_cvat_task_that_kept_its_folders_tells_namesakes_apart(capsys):
    add_images("e.png")
    images = '<image name="e.png"><tag label="NA"/></image><image name="x/e.png"><box label="mug"/></image>'
    import_text(f"<annotations>{images}</annotations>", name="annotations.xml")
    assert answers() == [("e.png", "NA", 0, "given")] and "x/e.png (box)" in capsys.readouterr().err

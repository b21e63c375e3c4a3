"""`acclimate labels import` on tables."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from adapt.data.labels import read_labels
from adapt.workspace import batch_log, layout
from serve.utils.files import file_digest
from tests.helpers.files import write
from tests.helpers.labeling import (
    CLASSES,
    IDS,
    answers,
    digest,
    fill_batch,
    import_text,
    refused,
    repro,
    rows,
    set_params,
)
from tests.helpers.servers import acclimate
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.usefixtures("waiting")

TABLES = {
    "clean": 'id,label\na.png,007\nshelf/b.png,NA\n"shelf/café, 1.png",猫\n',
    "semicolons": "id;label\na.png;007\nshelf/b.png;NA\nshelf/café, 1.png;猫\n",
    "tabs": "id\tlabel\na.png\t007\nshelf/b.png\tNA\nshelf/café, 1.png\t猫\n",
    "byte-order mark": "\ufeffid;label\na.png;007\nshelf/b.png;NA\nshelf/café, 1.png;猫",
    "CRLF": "id;label\r\na.png;007\r\nshelf/b.png;NA\r\nshelf/café, 1.png;猫\r\n",
    "empty rows": "\nid;label\n;\na.png;007\n\nshelf/b.png;NA\nshelf/café, 1.png;猫\n;\n\n",
    "title": "Monday, round 1;\n\nid;label\na.png;007\nshelf/b.png;NA\nshelf/café, 1.png;猫\n",
    "letter case": "ID;Label\nA.PNG;007\nShelf/B.png;na\nSHELF/CAFÉ, 1.PNG;猫\n",
    "spaces": " id ; label \n a.png ; 007 \nshelf/b.png\u00a0;NA\t\nshelf/café, 1.png ;\u3000猫\n",
    "backslashes": "id;label\n.\\a.png;007\nshelf\\b.png;NA\nshelf\\café, 1.png;猫\n",
    "decomposed accent": "id;label\na.png;007\nshelf/b.png;NA\nshelf/cafe\u0301, 1.png;猫\n",
    "dropped zeros": "id;label\na.png;7\nshelf/b.png;NA\nshelf/café, 1.png;猫\n",
    "folder in front": "id;label\nnew/a.png;007\nnew/shelf/b.png;NA\nnew/shelf/café, 1.png;猫\n",
    "file names alone": "id;label\na.png;007\nb.png;NA\ncafé, 1.png;猫\n",
    "other columns": "note;label;id\nblurred;007;a.png\n;NA;shelf/b.png\n;猫;shelf/café, 1.png\n",
    "full width": "id;label;kind\na.png;００７;ａｕｄｉｔ\nshelf/b.png;ＮＡ;\nshelf/café, 1.png;猫;Query\n",
    "a repeat": "id;label\na.png;007\nshelf/b.png;NA\na.png;007\nshelf/café, 1.png;猫\nd.png;\n",
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_table_as_people_save_it(text):
    import_text(text)
    assert answers() == [(IDS[0], "007", 1, "audit"), (IDS[1], "NA", 1, "query"), (IDS[2], "猫", 1, "query")]
    assert [label.sha256 for label in read_labels(layout.LABELS)] == list(map(digest, IDS[:3]))


def test_a_batch_is_answered_in_two_sittings(capsys):
    fill_batch("mug", "", "Unknown")
    acclimate("labels", "import", layout.TO_LABEL)
    assert answers() == [(IDS[0], "mug", 1, "audit"), (IDS[2], "unknown", 1, "query")]
    fill_batch("mug", "SKIP", "unknown", "NA")
    acclimate("labels", "import", layout.TO_LABEL)
    assert answers()[2:] == [(IDS[1], "skip", 1, "query"), (IDS[3], "NA", 1, "query")]
    assert "2 new, 2 there already" in capsys.readouterr().err


def test_several_files_import_as_one(capsys):
    monday = write(Path("monday.csv"), "id,label\na.png,mug\n")
    import_text("id;label\na.png;mug\nd.png;NA\n", monday)
    assert answers() == [("a.png", "mug", 1, "audit"), ("d.png", "NA", 0, "given")]
    assert "2 files: 2 new" in capsys.readouterr().err
    message = refused("id,label\na.png,NA\n", monday, "--overwrite")
    assert "'NA' in answers.csv, row 2" in message and "'mug' in monday.csv, row 2" in message


def test_a_guess_is_no_answer_and_an_audit_shows_none(capsys):
    assert [row["guess"] for row in rows(layout.TO_LABEL)] == ["", "mug", "mug", "mug"]
    acclimate("labels", "import", layout.TO_LABEL)
    assert answers() == [] and "no answers yet" in capsys.readouterr().err


@pytest.mark.parametrize("again", ["shelf/b.png", "SHELF\\B.png", "b.png"])
def test_two_answers_for_one_picture_name_both_rows(again):
    message = refused(f"id,label\nshelf/b.png,mug\na.png,mug\n{again},NA\n")
    assert all(part in message for part in ("'mug'", "row 2", "'NA'", "row 4"))


def test_exact_copies_share_one_answer():
    shutil.copy("new/d.png", "new/copy.png")
    repro()
    assert "exact copy" in refused("id,label\nd.png,mug\ncopy.png,NA\n")
    import_text("id,label\nd.png,mug\ncopy.png,mug\n")
    assert answers() == [("d.png", "mug", 0, "given")]


def test_a_correction_needs_consent():
    import_text("id,label\na.png,mug\n")
    correction = "id,label\na.png,NA\nshelf/b.png,007\n"
    assert "row 2: 'a.png' is 'mug' there, and the new answer is 'NA'" in refused(correction)
    assert "not both" in refused(correction, "--keep", "--overwrite")
    import_text(correction, "--keep")
    assert answers() == [("a.png", "mug", 1, "audit"), ("shelf/b.png", "007", 1, "query")]
    import_text(correction, "--overwrite")
    assert answers() == [("a.png", "NA", 1, "audit"), ("shelf/b.png", "007", 1, "query")]


def test_a_new_name_is_a_typo_until_it_is_listed():
    table = "id,label\na.png,mugg\nd.png,stapler\nshelf/b.png,NA\n"
    message = refused(table)
    assert "row 2: 'mugg' is not a class. Did you mean 'mug'?" in message
    assert "row 3: 'stapler' is not a class" in message and "classes add" in message
    set_params(data__new_classes=["Stapler"])
    import_text(table.replace("mugg", "mug"))
    assert [label for _, label, *_ in answers()] == ["mug", "Stapler", "NA"]


def test_names_stay_text_in_a_spreadsheet_and_come_back():
    assert rows(layout.TO_LABEL)[3]["id"] == "'=c.png"
    fill_batch(CLASSES[0], "007", "NA", "=sum")
    acclimate("labels", "import", layout.TO_LABEL)
    assert [answer[:2] for answer in answers()] == list(
        zip(IDS, [CLASSES[0], "007", "NA", "=sum"], strict=False)
    )
    last = rows(layout.LABELS)[-1]
    assert (last["id"], last["label"]) == ("'=c.png", "'=sum")


def test_what_a_person_wrote_in_labels_csv_is_kept():
    write(layout.LABELS, "Our labels\nLabel;id;note\nMUG;d.png;chipped, blue\n;a.png;ask again\n")
    import_text("id,label\nd.png,mug\na.png,NA\n")
    assert layout.LABELS.read_text() == (
        "Our labels\nLabel,id,note,round,kind,sha256\n"
        f'MUG,d.png,"chipped, blue",,,\nNA,a.png,ask again,1,audit,{digest("a.png")}\n'
    )


def test_a_late_answer_keeps_its_round_and_follows_a_moved_file():
    Path("new/shelf/b.png").rename("new/moved.png")
    repro(["d.png"], round=2)
    import_text("id,label\nshelf/b.png,mug\na.png,NA\nd.png,007\n")
    assert answers() == [
        ("moved.png", "mug", 1, "query"),
        ("a.png", "NA", 1, "audit"),
        ("d.png", "007", 2, "query"),
    ]


def test_an_answer_does_not_pass_to_the_file_that_took_its_name(capsys):
    fill_batch("mug", "NA")
    saved = layout.TO_LABEL.read_text()
    write(Path("new/a.png"), picture("white"))
    repro()
    import_text(saved)
    assert answers() == [("shelf/b.png", "NA", 1, "query")] and "'a.png'" in capsys.readouterr().err


def test_an_image_added_since_the_last_run_may_be_labelled():
    file = write(Path("new/late/f.png"), picture("white"))
    import_text("id,label\nlate\\f.png,mug\n")
    assert answers() == [("late/f.png", "mug", 0, "given")]
    assert read_labels(layout.LABELS)[0].sha256 == file_digest(file)


def test_labels_may_come_before_the_first_run():
    shutil.rmtree("artifacts")
    batch_log.LOG.unlink()
    import_text("id,label\na.png,mug\n")
    assert answers() == [("a.png", "mug", 0, "given")]


def test_a_copied_row_with_another_id_is_refused():
    assert "the sha256 is that of 'a.png'" in refused(f"id,label,sha256\nd.png,mug,{digest('a.png')}\n")


@pytest.mark.parametrize("name", ["gone.png", "../old/mug/1.png", "x" * 5000], ids=lambda name: name[:9])
def test_an_id_that_names_no_single_example(name, capsys):
    assert "An id there looks like" in refused(f"id,label\n{name},mug\n")
    import_text(f"id,label\n{name},mug\nd.png,NA\n")
    assert answers() == [("d.png", "NA", 0, "given")] and name[:9] in capsys.readouterr().err


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "is empty"),
        ("file,class\na.png,mug\n", "header row with the columns id,label"),
        ("id,label\ncafé.png,mug\n".encode("cp1252"), "save it as 'CSV UTF-8'"),
        ("id,label,round\na.png,mug,first\n", "row 2: the round"),
    ],
)
def test_an_unusable_table(contents, message):
    assert message in refused(contents)


def test_imports_side_by_side_lose_nothing():
    with ThreadPoolExecutor(len(IDS)) as threads:
        list(threads.map(lambda n: import_text(f"id;label\n{IDS[n]};mug", name=f"{n}.csv"), range(len(IDS))))
    assert sorted(answer[0] for answer in answers()) == sorted(IDS)


def test_predictions_are_not_answers():
    table = "id,label,unknown,known_score,query_score,error\na.png,mug,false,0.9,0.1,\n"
    assert "the model's guesses" in refused(table)
    import_text(table.replace("unknown,", "").replace("false,", ""))
    assert [label for _, label, *_ in answers()] == ["mug"]


def test_an_answer_about_another_picture_of_the_same_name_is_refused():
    assert "none of the answers" in refused(f"id,label,rank,sha256\na.png,mug,1,{'0' * 64}\n")


def test_the_classes_and_the_advice_come_once():
    message = refused("id,label\na.png,stapler\nd.png,chair\n")
    assert message.count("Choose from") == message.count("classes add") == 1
    assert "'unknown' for none of the classes" in message

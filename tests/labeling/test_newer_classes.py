"""An `unknown` means none of the classes that were offered then."""

import shutil
from pathlib import Path

import pytest

from adapt.data.labels import Label, match_labels
from adapt.labeling.pictures import open_batch
from adapt.labeling.pool import Pool
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.batch_file import check_answers
from adapt.workspace.root import Workspace
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.labeling import answers, digest, fill_batch, import_text, refused, repro, swap
from tests.helpers.servers import acclimate
from tests.helpers.tiny_model import picture

pytestmark = pytest.mark.usefixtures("waiting")


def add_class(ask=(), round=2):
    write(Path("old/pen/1.png"), picture("white"))
    repro(ask, round=round)


def newer():
    return [(label.label, label.newer_classes) for label in AnswerStore(Workspace()).read()]


def append(row):
    write(layout.LABELS, f"{layout.LABELS.read_text()}{row}\n")


@pytest.mark.parametrize("typed", [False, True])
def test_the_classes_that_were_offered_survive_a_clone(typed):
    if typed:
        append("a.png,Unknown\nd.png,mug")
    else:
        import_text("id,label\na.png,unknown\nd.png,mug\n")
    assert [classes for _, classes in newer()] == [(), ()]
    for ignored in (layout.STATE, layout.ARTIFACTS, "reports"):
        shutil.rmtree(ignored)
    add_class()
    assert [classes for _, classes in newer()] == [("pen",), ()]


def test_a_row_of_an_earlier_release_takes_the_classes_of_the_run_that_fitted_it():
    append(f"a.png,unknown,1,query,{digest('a.png')}")
    repro()
    shutil.rmtree(layout.STATE)
    Path("labels.meta.json").unlink()
    write(layout.CLASSES, layout.CLASSES.read_text().replace("[", '["pen", '))
    assert newer() == [("unknown", ("pen",))]


def test_a_late_answer_was_given_against_the_classes_of_its_question():
    add_class()
    import_text("id,label\na.png,unknown\nd.png,unknown\n")
    assert newer() == [("unknown", ("pen",)), ("unknown", ())]


@pytest.mark.parametrize("again", ["pen", "mug", "unknown"])
@pytest.mark.parametrize("round", [1, 2])
def test_the_question_is_open_again_and_its_answer_replaces_the_old_one(again, round):
    fill_batch("unknown")
    import_text(first := layout.TO_LABEL.read_text())
    add_class(["a.png"], round)
    assert [one.id for one in open_batch(Pool.load(Workspace()))] == ["a.png"]
    import_text(first)
    assert newer() == [("unknown", ("pen",))]
    fill_batch(again)
    with pytest.raises(InputError, match="labels import"):
        check_answers(Workspace())
    acclimate("labels", "import", layout.TO_LABEL)
    assert newer() == [(again, ())] and answers() == [("a.png", again, round, "query")]
    if (again, round) != ("mug", 1):  # That one contradicts the first, whatever classes were added.
        import_text(first, layout.TO_LABEL)
        import_text(first)
    assert newer() == [(again, ())]


def test_importing_the_same_table_again_says_nothing_about_a_new_class():
    import_text("id,label\nd.png,unknown\n")
    add_class()
    import_text("id,label\nd.png,unknown\n")
    assert newer() == [("unknown", ("pen",))]


@pytest.mark.parametrize("again", ["pen", "unknown"])
def test_a_program_may_answer_again_by_appending_five_columns(again):
    import_text("id,label\na.png,unknown\n")
    add_class(["a.png"], round=1)
    append(f"a.png,{again},1,query,{digest('a.png')}")
    assert newer() == [(again, ())] and not AnswerStore(Workspace()).vanished()


def test_an_appended_answer_replaces_an_outdated_unknown_whose_id_was_typed_loosely():
    append("A.PNG,unknown")
    repro()
    add_class(["a.png"])
    append(f"a.png,pen,2,query,{digest('a.png')}")
    assert newer() == [("pen", ())]


def test_without_a_new_class_an_unknown_is_an_answer_like_any_other():
    import_text("id,label\na.png,unknown\n")
    assert "--overwrite" in refused("id,label\na.png,mug\n")
    append("a.png,mug")
    pool = Pool.load(Workspace())
    with pytest.raises(InputError, match="keep one answer"):
        match_labels(pool.store.read(), pool.finder, pool.classes)


def test_a_thousand_classes_are_stored_once():
    pool, classes = Pool.load(Workspace()), [f"class {number}" for number in range(1000)]
    labels = [Label(f"{number}.png", "unknown", sha256=f"{number:064x}") for number in range(200)]
    pool.store.add(labels, pool.finder, classes)
    assert layout.LABELS.stat().st_size + Path("labels.meta.json").stat().st_size < 50_000
    assert {label.newer_classes for label in pool.store.read([*classes, "pen"])} == {("pen",)}


def test_a_typed_row_stays_with_the_picture_that_it_was_fitted_on():
    seen = digest("d.png")
    append("d.png,mug")
    repro()
    swap("d.png", "a.png")
    repro()
    assert list(Pool.load(Workspace()).labels()) == [seen]

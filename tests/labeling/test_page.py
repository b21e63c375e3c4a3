# ruff: noqa: F811 (the fixtures are imported)
import csv
import random
import shutil
from dataclasses import astuple

import pytest

from adapt.data.labels import classes_key, read_labels
from adapt.labeling.page import write_labeling_page
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from tests.helpers.browser import browser, page  # noqa: F401
from tests.helpers.labeling import IDS, repro
from tests.helpers.labeling import answers as stored
from tests.helpers.reports import AWKWARD_NAMES, feature_rows, images, record
from tests.helpers.servers import acclimate

pytestmark = pytest.mark.slow

PETS = ["cat", "dog", "fish"]
MANY = [f"item {number}" for number in range(12)]


@pytest.fixture
def photos(tmp_path):
    return images(tmp_path / "photos", [f"{number}.png" for number in range(6)])


@pytest.fixture
def build(tmp_path, photos):
    def build(classes=PETS, batch=range(4), domain=photos, **options):
        write_labeling_page(Workspace(tmp_path), record(domain, classes, batch=batch, **options), domain)
        return tmp_path / layout.LABELING_PAGE

    return build


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answers(page):
    return page.locator("#strip span").all_text_contents()


def save(page):
    with page.expect_download() as download:
        page.click("#save")
    name = download.value.suggested_filename
    assert f"acclimate labels import ~/Downloads/{name} and then" in page.inner_text("#saved")
    return download.value.path()


def saved(page):
    return {label.id: label.label for label in read_labels(save(page))}


def open_round(page):
    """The page of the workspace in the current folder."""
    workspace = Workspace()
    write_labeling_page(workspace, workspace.run_record(), workspace.manifest("target"))
    page.goto(layout.LABELING_PAGE.resolve().as_uri())


def choose(page, at, name):
    page.locator("#strip button").nth(at).click()
    page.click(f"#classes button[title='{name}']") if name else press(page, "Delete")


def imported(page):
    """Run the command that the page shows."""
    acclimate("labels", "import", save(page))
    return {name: label for name, label, *_ in stored()}


def test_keys_answer_and_correct_and_half_a_batch_is_saved(page, build, photos):
    page.goto(build(batch=range(6), audit=[0]).as_uri())
    assert page.locator("#picture").bounding_box()["width"] == 256
    press(page, "Enter")
    assert (page.inner_text("#guess"), answers(page)[0]) == ("Audit", "")
    press(page, "2")
    assert (page.inner_text("#guess"), page.inner_text("#confidence")) == ("fish", "62% sure")
    page.wait_for_timeout(350)
    press(page, "Enter", "u", "S", "1")
    assert answers(page) == ["dog", "fish", "unknown", "skip", "cat", ""]
    press(page, "ArrowLeft", "Delete", "ArrowLeft", "Enter")
    page.locator("#strip button").nth(1).click()
    page.get_by_role("button", name="cat", exact=True).first.click()
    assert page.inner_text("#name") == "4.png"
    assert page.inner_text("#count") == "4 of 6 answered, 4 unsaved"
    assert [astuple(label)[:5] for label in read_labels(save(page))] == [
        (photos.ids[row], label, 2, "query" if row else "audit", photos.digests[row])
        for row, label in enumerate(["dog", "cat", "unknown", "skip"])
    ]
    assert page.inner_text("#count") == "4 of 6 answered"


def test_digits_keep_their_own_keys_and_a_held_key_answers_once(page, build):
    page.goto(build(classes=["0", "1", "12", "x"]).as_uri())
    press(page, "1", "2")
    for _ in range(3):
        page.keyboard.down("0")
    assert answers(page) == ["1", "12", "0", ""]


def test_hundreds_of_classes_are_found_by_typing(page, build):
    classes = [*(f"item {number}" for number in range(300)), "Crème_brûlée", "big sofa", "sofa", "sofa bed"]
    page.goto(build(classes, range(6)).as_uri())
    for typed in ("sofa\n", "nothing\n"):
        page.keyboard.type(typed)
    assert page.is_visible("#no-match")
    press(page, "Escape")
    page.keyboard.type("brulee\n?.unk\nsof")
    assert page.locator("#classes button").all_text_contents() == ["sofa", "sofa bed", "big sofa"]
    press(page, "ArrowDown", "Enter")
    assert answers(page) == ["sofa", "Crème_brûlée", "unknown", "skip", "unknown", "sofa bed"]
    assert page.is_visible("#finished")


def test_progress_survives_a_reload_and_a_rebuild(page, build):
    page.goto(build().as_uri())
    press(page, "1", "2", "3")
    page.reload()
    assert (answers(page), page.inner_text("#name")) == (["cat", "dog", "fish", ""], "3.png")

    page.goto(build(["bird", "cat", "dog"], batch=[5, 2, 1], number=3).as_uri())
    assert answers(page) == ["", "", "dog"]
    assert saved(page) == {"0.png": "cat", "1.png": "dog"}


def test_progress_stays_with_its_page_and_workspace(page, build, photos, tmp_path):
    page.goto((path := build()).as_uri())
    press(page, "1")
    page.goto(shutil.copy(path, tmp_path / "copy.html").as_uri())
    assert answers(page) == [""] * 4
    write_labeling_page(other := Workspace(tmp_path / "other"), record(photos, PETS, batch=range(4)), photos)
    page.goto(shutil.copy(other / layout.LABELING_PAGE, path).as_uri())
    assert answers(page) == [""] * 4
    page.goto(build().as_uri())
    assert answers(page)[0] == "cat"


def test_a_double_click_answers_one_picture(page, build):
    page.goto(build().as_uri())
    page.dblclick("#classes button[title=dog]")
    assert answers(page) == ["dog", "", "", ""]
    page.click("#classes button[title=dog]")
    assert answers(page) == ["dog", "dog", "", ""]


def test_enter_after_an_answer_leaves_the_next_picture_alone(page, build):
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.goto(build(MANY, range(6)).as_uri())
    for typed, pause in (("?", 1000), (".", 1000), ("item 3\n", 100)):
        page.keyboard.type(typed)
        page.clock.run_for(pause)
        press(page, "Enter")
    assert answers(page) == ["unknown", "skip", "item 3", "", "", ""]
    page.clock.run_for(300)
    press(page, "Enter")
    assert answers(page)[3:] == [MANY[-1], "", ""]


def test_enter_held_on_a_focused_button_answers_once(page, build):
    page.goto(build().as_uri())
    page.focus("#others button")
    for _ in range(3):
        page.keyboard.down("Enter")
    assert answers(page) == ["unknown", "", "", ""]


def test_a_search_takes_the_class_that_was_meant(page, build):
    cases = [
        (["headphones", "mobile-phone"], "phone", "mobile-phone"),
        (["head_phones", "mobile_phone"], "phone", "mobile_phone"),
        (["headphones", "MobilePhone"], "phone", "MobilePhone"),
        (["headphones", "telephone"], "phone", "telephone"),
        (["headphones"], "phone", ""),
        (["back_pack"], "backpack", "back_pack"),
        (["Backpack"], "back-pack", "Backpack"),
        (["St Bernard"], "st. b", "St Bernard"),
        (["C", "C#", "C++"], "c+", "C++"),
        ([], "zebra?", "unknown"),
        ([], "zebra.", "skip"),
        (["headphones"], "phone?", "unknown"),
    ]
    taken = []
    for classes, typed, _ in cases:
        page.goto(build([*classes, *MANY], batch=[0]).as_uri())
        page.keyboard.type(f"{typed}\n")
        taken.append((classes, typed, *answers(page)))
        page.evaluate("localStorage.clear()")
    assert taken == cases


def test_the_command_shown_imports_a_correction_and_a_cleared_answer(page, waiting):
    open_round(page)
    for at in range(3):
        choose(page, at, "mug")
    assert imported(page) == dict.fromkeys(IDS[:3], "mug")
    choose(page, 0, "NA")
    assert imported(page) == {IDS[0]: "NA", IDS[1]: "mug", IDS[2]: "mug"}
    page.reload()
    choose(page, 1, None)
    assert imported(page) == {IDS[0]: "NA", IDS[2]: "mug"}
    for at in (0, 2):
        choose(page, at, None)
    assert imported(page) == {}


def test_two_saves_in_one_second_get_two_names(page, build):
    page.clock.set_fixed_time(1e9)
    page.goto(build().as_uri())
    commands = set()
    for key in "12":
        press(page, key, "Control+s")
        commands.add(page.inner_text("#saved"))
    assert len(commands) == 2


@pytest.mark.parametrize("next_batch", [IDS[4:6], []])
def test_answers_saved_but_not_imported_outlast_the_next_round(page, waiting, next_batch):
    open_round(page)
    for at in range(3):
        choose(page, at, "mug")
    imported(page)
    choose(page, 1, "NA")
    choose(page, 2, None)
    choose(page, 3, "007")
    save(page)
    repro(next_batch, round=2)
    open_round(page)
    assert ": 3." in page.inner_text("#earlier")
    assert imported(page) == {IDS[0]: "mug", IDS[1]: "NA", IDS[3]: "007"}
    assert {number for _, _, number, _ in stored()} == {1}
    repro(next_batch, round=2)
    open_round(page)
    assert not page.is_visible("#earlier") and page.evaluate("localStorage.length") == 0


def test_answers_that_an_older_page_kept_are_still_there(page, build, photos):
    page.goto(build().as_uri())
    press(page, "1")
    older = {
        "id": "0.png",
        "label": "dog",
        "round": 2,
        "kind": "query",
        "sha256": photos.digests[0],
        "saved": True,
    }
    page.evaluate("row => localStorage.setItem(localStorage.key(0), JSON.stringify(row))", older)
    page.goto(build(batch=[4, 5], number=3).as_uri())
    assert saved(page) == {"0.png": "dog"}


def test_earlier_answers_can_be_discarded(page, build):
    page.add_init_script("confirm = () => true")
    page.goto(build().as_uri())
    press(page, "1")
    page.goto(build(batch=[4, 5], number=3).as_uri())
    press(page, "2")
    page.click("#discard")
    assert saved(page) == {"4.png": "dog"}


def test_an_unknown_keeps_the_classes_that_it_was_given_against(page, build, photos, tmp_path):
    page.goto(build().as_uri())
    press(page, "u", "1")
    page.goto(build([*PETS, "newt"], number=3).as_uri())
    assert answers(page) == ["", "cat", "", ""]
    unknown, cat = read_labels(save(page))
    assert unknown.offered == classes_key(PETS)
    # It is in labels.csv, though the model was not given it.
    run = record(photos, [*PETS, "newt"], answers=[cat]).model_copy(update={"outdated": [unknown]})
    write_labeling_page(Workspace(tmp_path), run, photos)
    page.reload()
    assert not page.is_visible("#earlier")


def test_it_works_and_warns_where_nothing_can_be_stored(page, build):
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('full') }")
    page.goto(build().as_uri())
    press(page, "1", "2")
    assert page.is_visible("#forgetful")
    assert [label.label for label in read_labels(save(page))] == ["cat", "dog"]


def test_any_name_stays_text_and_reads_back_exactly(page, build, tmp_path):
    rng = random.Random(0)
    made_up = ("".join(rng.choices("'=+-@\",;\t\n\r \x1c\x85\ufeff1a<&", k=4)).strip() for _ in range(80))
    ids = [*AWKWARD_NAMES, *dict.fromkeys(f"{name}{at}" for at, name in enumerate(made_up))]
    domain = feature_rows(tmp_path, len(ids)).model_copy(update={"ids": ids})
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(build(AWKWARD_NAMES, range(len(ids)), domain).as_uri())
    assert page.inner_text("#name") == ids[0]
    assert page.locator("#classes bdi").all_text_contents() == AWKWARD_NAMES
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    answer_all = "(buttons, count) => { for (let at = 0; at < count; at++) buttons[at % 10].click() }"
    page.locator("#classes button").evaluate_all(answer_all, len(ids))
    file = save(page)
    assert [(label.id, label.label) for label in read_labels(file)] == [
        (name, AWKWARD_NAMES[at % 10]) for at, name in enumerate(ids)
    ]
    with file.open(encoding="utf-8-sig", newline="") as lines:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(lines) for cell in row)


def test_an_audit_carries_no_guess(build):
    assert '"guess":' in build().read_text("utf-8")
    assert '"guess":' not in build(audit=range(4)).read_text("utf-8")


def test_a_missing_image_is_named_and_the_rest_are_shown(build, photos, capsys):
    photos.file(1).unlink()
    assert build().read_text("utf-8").count("data:image/jpeg") == 3
    assert "gone or changed: '1.png'" in capsys.readouterr().err


def test_a_huge_batch_is_cut_and_an_empty_one_says_so(build, tmp_path):
    huge = build(batch=range(1200), domain=feature_rows(tmp_path, 1200)).read_text("utf-8")
    assert "the first 500 of 1,200" in huge
    assert huge.count('"sha256":') == 500
    assert "<h1>Nothing to label</h1>" in build(batch=[]).read_text("utf-8")

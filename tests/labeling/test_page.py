# ruff: noqa: F811 (the fixtures are imported)
import csv
import random
import shutil

import pytest

from adapt.data.labels import Label, read_labels
from adapt.labeling.page import write_labeling_page
from tests.helpers.browser import browser, page  # noqa: F401
from tests.helpers.reports import AWKWARD_NAMES, feature_rows, images, record

PETS = ["cat", "dog", "fish"]


@pytest.fixture
def photos(tmp_path):
    return images(tmp_path / "photos", [f"{number}.png" for number in range(6)])


@pytest.fixture
def build(tmp_path, photos):
    def build(classes=PETS, batch=range(4), domain=photos, workspace=tmp_path, **options):
        path = tmp_path / "label.html"
        write_labeling_page(path, record(domain, classes, batch=batch, **options), domain, workspace)
        return path

    return build


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def answers(page):
    return page.locator("#strip span").all_text_contents()


def save(page, button="#save"):
    with page.expect_download() as download:
        page.click(button)
    assert f"acclimate labels import ~/Downloads/{download.value.suggested_filename}" in page.inner_text(
        "#saved"
    )
    return download.value.path()


def test_keys_answer_and_correct_and_half_a_batch_is_saved(page, build, photos):
    page.goto(build(batch=range(6), audit=[0]).as_uri())
    assert page.locator("#picture").bounding_box()["width"] == 256
    press(page, "Enter")
    assert (page.inner_text("#guess"), answers(page)[0]) == ("Audit", "")
    press(page, "2")
    assert (page.inner_text("#guess"), page.inner_text("#confidence")) == ("fish", "62%")
    press(page, "Enter", "u", "S", "1")
    assert answers(page) == ["dog", "fish", "unknown", "skip", "cat", ""]
    press(page, "ArrowLeft", "Delete", "ArrowLeft", "Enter")
    page.locator("#strip button").nth(1).click()
    page.get_by_role("button", name="cat", exact=True).first.click()
    assert page.inner_text("#name") == "4.png"
    assert page.inner_text("#count") == "4 of 6 answered, 4 unsaved"
    assert read_labels(save(page)) == [
        Label(photos.ids[row], label, 2, "query" if row else "audit", photos.digests[row])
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

    page.goto(build(["bird", "cat", "dog"], batch=[5, 2, 1]).as_uri())
    assert answers(page) == ["", "", "dog"]
    assert [(label.id, label.label) for label in read_labels(save(page))] == [("1.png", "dog")]
    strays = read_labels(save(page, "#strays button"))
    assert [(label.id, label.label) for label in strays] == [("0.png", "cat")]
    assert not page.is_visible("#strays")


def test_progress_stays_in_its_round_and_workspace(page, build, tmp_path):
    page.goto(build().as_uri())
    press(page, "1")
    copy = shutil.copy(build(), tmp_path / "copy.html")
    for other in (lambda: copy, lambda: build(workspace=tmp_path / "other"), lambda: build(number=3)):
        page.goto(other().as_uri())
        assert answers(page) == [""] * 4
    page.goto(build().as_uri())
    assert answers(page)[0] == "cat"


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

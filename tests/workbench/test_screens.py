"""Each screen's work, in a real Chromium against one real server."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from adapt.workspace import layout
from adapt.workspace.root import Workspace
from serve.inference.model import Model
from tests.helpers.backbones import CLASSES
from tests.helpers.firefox import firefox
from tests.helpers.servers import ACCLIMATE
from tests.helpers.workbench import eventually
from tests.workbench.steps import answer, click, pictures, shown, truth

pytestmark = pytest.mark.slow


def teach(bench, each=3):
    found = pictures(bench)
    for folder in [*CLASSES, "key"]:
        for one in [one for one in found if one["id"].startswith(folder)][:each]:
            bench.answer(one, truth(one["id"]))
    bench.settled()


def test_the_main_flow_works_in_firefox(bench, tmp_path):
    """It is first, since Playwright's event loop runs from the next test on."""
    with firefox(tmp_path) as tab:
        tab.goto(bench.url)
        name = tab.text("figcaption")
        for key in [*truth(name), "Enter"]:
            tab.press(key)
        eventually(lambda: tab.text(".recent li") == truth(name))
        assert bench.said == {name: truth(name)} and tab.text("figcaption") != name
        tab.press("Control", "z")
        eventually(lambda: tab.text("figcaption") == name)
        assert not bench.said
        tab.click('nav a[href="#confirm"]')
        count = int(re.search(r"\d+", tab.text(".accept:enabled"))[0])
        tab.press("Enter")
        eventually(lambda: len(bench.said) == count)
        tab.click('nav a[href="#review"]')
        assert tab.text(".caption").startswith(*set(bench.said.values()))
        tab.click('nav a[href="#progress"]')
        assert tab.text(".figure")


def test_answers_by_keyboard_with_audits_mixed_in_and_undo(bench, open_tab):
    tab, audits, names = open_tab(), [], []
    for _ in range(13):
        if shown(tab) and tab.inner_text(".heading b") == "Audit":
            audits.append(shown(tab))
            assert not tab.locator(".outlined, .choice .note, figcaption *").count()
        names.append(answer(tab))
        expect(tab.locator(".recent .saving")).to_have_count(0)
        assert names[-1] in bench.said  # Shown as taken, so it is on disk.
    assert bench.said == {name: truth(name) for name in names}
    assert len(audits) >= 3 and audits != names[: len(audits)]
    assert {name for name, one in bench.labels.items() if one.kind == "audit"} == set(audits)
    for name in names[:-3:-1]:
        tab.keyboard.press("Control+z")
        expect(tab.locator(".stage")).to_have_attribute("data-id", name)
    assert list(bench.said) == names[:-2]
    tab.keyboard.press(".")
    eventually(lambda: bench.said.get(names[-2]) == "skip")


def test_one_gesture_answers_one_picture_and_nothing_moves(bench, open_tab):
    first = shown(tab := open_tab())
    places = [one.bounding_box() for one in tab.locator(".choice, .other").all()]
    tab.locator(".choice").first.dblclick(delay=60)
    expect(tab.locator(".stage")).not_to_have_attribute("data-id", first)
    second = shown(tab)
    for _ in range(5):
        tab.keyboard.down("2")
        tab.wait_for_timeout(60)
    tab.keyboard.up("2")
    expect(tab.locator("#saved")).to_have_text("2 answers saved")
    third = shown(tab)
    expect(tab.locator("#model")).to_have_text("The model is up to date")
    assert bench.said == {first: "cup", second: "hat"} and shown(tab) == third
    assert [one.bounding_box() for one in tab.locator(".choice, .other").all()] == places


def test_a_second_tab_cannot_overwrite_an_answer_unasked(bench, open_tab):
    one, other = open_tab(), open_tab()
    assert shown(one) == shown(other)
    name = answer(one, "cup")
    eventually(lambda: bench.said)
    answer(other, "hat")
    expect(other.locator("#toast")).to_contain_text("“cup” elsewhere")
    assert bench.said == {name: "cup"}
    click(other, "Use mine")
    expect(other.locator(".recent li")).to_have_text("hat")
    assert bench.said == {name: "hat"}
    other.keyboard.press("Control+z")
    eventually(lambda: bench.said == {name: "cup"})


def test_undo_leaves_the_same_answer_from_elsewhere_and_brings_an_audit_back_whole(bench, open_tab):
    shown(tab := open_tab())
    bench.answer({"sha256": tab.get_attribute(".stage", "data-sha256")}, "cup", "audit", round=3)
    name = answer(tab, "cup")
    tab.keyboard.press("Control+z")
    expect(tab.locator("#toast")).to_contain_text("answered elsewhere")
    tab.click('nav a[href="#review"]')
    tab.click(".press")
    click(tab, "Remove")
    eventually(lambda: not bench.said)
    tab.keyboard.press("Control+z")
    expect(tab.locator("#toast")).to_contain_text("Undid the change to 1 picture")
    assert [(one.id, one.label, one.kind, one.round) for one in bench.labels.values()] == [
        (name, "cup", "audit", 3)
    ]


def test_answers_that_an_editor_overwrote_can_be_restored(bench, open_tab):
    bench.client.post(f"{bench.url}vanished", json={"restore": False})
    name = answer(tab := open_tab(), "cup")
    expect(tab.locator("#saved")).to_have_text("1 answer saved")
    (bench.root / layout.LABELS).write_bytes(bench.fresh[layout.LABELS])
    expect(tab.locator("#vanished")).to_contain_text("1 answer vanished")
    click(tab, "Restore")
    eventually(lambda: bench.said == {name: "cup"})


def test_confirming_a_page_leaves_out_a_run_of_wrong_ones(bench, open_tab):
    audit = {one["id"] for one in bench.get("questions")["questions"] if one["kind"] == "audit"}
    assert len(audit) == 4 and not audit & {one["id"] for one in pictures(bench)}
    (tab := open_tab("confirm")).wait_for_selector(".accept:enabled")
    label, names = (
        tab.inner_text("h2 bdi"),
        [one.get_attribute("title") for one in tab.locator(".press").all()],
    )
    tab.locator(".press").first.click()
    tab.locator(".press").nth(2).click(modifiers=["Shift"])
    for _ in range(2):
        tab.keyboard.press("Enter")
    eventually(lambda: bench.said)
    tab.wait_for_selector(".accept:enabled")
    assert bench.said == dict.fromkeys(names[3:], label)
    assert {one.kind for one in bench.labels.values()} == {"bulk"}
    question = bench.get("questions")["questions"][0]
    assert question["id"] in names[:3] and label not in dict(question["likeliest"])
    bench.settled()
    assert bench.get("progress")["points"][-1]["estimate"] is None
    tab.keyboard.press("Control+z")
    expect(tab.locator('.press[aria-pressed="true"]')).to_have_count(3)
    assert not bench.said and not bench.get("confirm")["setAside"]


def test_a_new_class_is_discovered_named_and_grown(bench, open_tab):
    teach(bench)
    tab, name = open_tab("discover"), "<b>key</b> & co"
    tab.locator('.press[title^="key/"]').first.click()
    click(tab, "Give a class…")
    tab.keyboard.type("cupp")
    expect(tab.locator("dialog .choice")).to_have_count(2)
    assert not tab.locator("dialog .outlined").count()  # A slip of the fingers makes no class.
    tab.locator("dialog input").fill(name)
    tab.keyboard.press("Enter")
    expect(tab.locator(".badge")).to_have_text(f"✓ {name}")
    assert Workspace(bench.root).params().data.new_classes == [name]
    tab.click(".grow")
    expect(tab.locator(".title h2")).to_have_text(f"More like {name}")
    tab.locator(".press").first.click()
    tab.locator(".press").nth(9).click(modifiers=["Shift"])
    tab.keyboard.press("Enter")
    tab.keyboard.type("<b")
    tab.keyboard.press("Enter")
    expect(tab.locator(".badge")).to_have_count(10)
    assert [one[:4] for one, label in bench.said.items() if label == name] == ["key/"] * 11
    bench.settled()
    assert {one["id"][:4] for one in bench.get("predictions", label=name)["pictures"]} == {"key/"}


def test_searching_by_words_and_by_an_example(open_tab):
    (tab := open_tab("discover")).get_by_label("Search by words").fill("hat")
    tab.keyboard.press("Enter")
    expect(tab.locator(".title h2").first).to_have_text("Like “hat”")
    expect(tab.locator(".press").nth(20)).to_have_attribute("title", re.compile("^hat/"))
    tab.locator('.press:not([title^="hat/"])').first.click()
    folder = tab.get_attribute('.press[aria-pressed="true"]', "title")[:4]
    click(tab, "More like these")
    expect(tab.locator(".press").nth(20)).to_have_attribute("title", re.compile(f"^{folder}"))


def test_review_puts_a_mistake_first_and_corrects_it(bench, open_tab):
    teach(bench)
    wrong = next(one for one in pictures(bench) if one["id"].startswith("pen/"))
    bench.answer(wrong, "cup")
    bench.settled()
    first = (tab := open_tab("review")).locator(".tile").first
    expect(first.locator(".doubt")).to_have_text("pen?")
    first.locator(".press").click()
    click(tab, "Take the guess")
    expect(first.locator(".badge")).to_have_text("✓ pen")
    assert (bench.labels[wrong["id"]].label, bench.labels[wrong["id"]].kind) == ("pen", "query")
    click(tab, "Undo")
    eventually(lambda: bench.said[wrong["id"]] == "cup")
    click(tab, "Predictions")
    tab.locator(".entry", has_text="pen").click()
    expect(tab.locator('.press[title^="pen/<img"]')).to_have_count(1)


def test_classes_are_added_renamed_and_merged_and_answers_follow(bench, open_tab):
    teach(bench)
    click(tab := open_tab("classes"), "Add a class")
    tab.keyboard.type("CUP\n")
    expect(tab.locator("dialog .error")).to_contain_text("class 'cup' already")
    tab.get_by_label("Name", exact=True).fill("007")
    tab.keyboard.press("Enter")
    expect(tab.locator("tr", has_text="007")).to_contain_text("no label yet")
    click(tab, "Rename cup")
    tab.keyboard.type("St. Mug\n")
    click(tab, "Merge pen")
    tab.keyboard.type("mug\n")
    click(tab, "Merge")
    expect(tab.locator("tr", has_text="St. Mug").locator("td").nth(2)).to_have_text("6")
    bench.settled()
    assert sorted(set(bench.said.values())) == ["St. Mug", "hat", "unknown"]
    assert {one["id"][:3] for one in bench.get("predictions", label="St. Mug")["pictures"]} == {"cup", "pen"}


def test_the_build_gives_the_model_that_was_shown_while_answers_and_imports_go_on(bench, open_tab, tmp_path):
    for question in bench.get("questions")["questions"][:14]:
        bench.answer(question, truth(question["id"]), question["kind"])
    clicked, imported = (found := pictures(bench))[:8], found[8:12]
    (table := tmp_path / "t.csv").write_text(
        "id,label\n" + "".join(f"{one['id']},skip\n" for one in imported)
    )
    with ThreadPoolExecutor() as threads:
        importing = threads.submit(subprocess.run, [ACCLIMATE, "labels", "import", table], cwd=bench.root)
        while clicked and not importing.done():
            bench.answer(one := clicked.pop(), truth(one["id"]))
    assert not importing.result().returncode and len(bench.said) == 26 - len(clicked)
    bench.settled()
    expect((tab := open_tab("progress")).locator(".card", has_text="Accuracy")).to_contain_text("audit of 4")
    click(tab, "Build the model")
    expect(tab.locator(".build")).to_contain_text("Built. Model", timeout=300_000)
    found = pictures(bench)
    built = Model(bench.root / layout.MODEL).predict(
        [bench.root.with_name("new") / one["id"] for one in found]
    )
    assert [one.label or "unknown" for one in built] == [one["guess"] for one in found]
    assert [one.certainty for one in built] == pytest.approx([one["certainty"] for one in found], abs=2e-3)
    bench.answer(found[0], "skip")
    expect(tab.locator(".build")).to_contain_text("changed since")


def test_a_precision_is_promised_and_its_audit_enlarged(bench, open_tab):
    (tab := open_tab("progress")).get_by_label("Precision to promise").select_option("0.8")
    tab.get_by_role("button", name=re.compile(r"Add \d+ audit questions")).click()
    expect(tab.locator(".card", has_text="be wrong?")).to_contain_text("audit questions to answer first")
    params = Workspace(bench.root).params()
    assert params.open_set.precision == 0.8 and params.query.budget - params.query.audit == 40 - 4
    while len(bench.said) < params.query.budget:
        for question in bench.get("questions")["questions"][: int(params.query.budget) - len(bench.said)]:
            bench.answer(question, truth(question["id"]), question["kind"])
    expect(tab.locator(".card", has_text="be wrong?")).to_contain_text("Promised. It answers")
    tab.get_by_label("Precision to promise").select_option("0.99")
    expect(tab.locator(".card", has_text="be wrong?")).to_contain_text("Too few pictures are left")
    tab.get_by_label("Precision to promise").select_option("")
    expect(tab.get_by_role("button", name="Add 20 audit questions")).to_be_visible()
    assert bench.client.post(f"{bench.url}precision", json={"precision": 7}).status_code == 409


@pytest.mark.parametrize("width", [800, 2000])
def test_every_screen_fits_and_every_control_has_a_name(bench, open_tab, width):
    teach(bench, each=1)
    (tab := open_tab()).set_viewport_size({"width": width, "height": 700})
    ready = {
        "label": ".stage img",
        "confirm": ".tile",
        "discover": ".tile",
        "review": ".tile",
        "classes": "td",
    }
    for screen, selector in (ready | {"progress": ".chart"}).items():
        tab.click(f'nav a[href="#{screen}"]')
        tab.wait_for_selector(f"main.{screen} {selector}")
        assert not tab.evaluate(
            """[...document.querySelectorAll("button, input, a")].filter((one) =>
                 one.getBoundingClientRect().right > innerWidth
                 || !(one.ariaLabel || one.textContent || one.labels?.length || !one.checkVisibility({ visibilityProperty: true }))
               ).map((one) => one.outerHTML)"""  # noqa: E501
        )

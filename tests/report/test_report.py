import html
import re
import shutil
import subprocess
import sys

import pytest

from adapt.workspace import layout
from tests.helpers.browser import browser, page  # noqa: F401
from tests.helpers.reports import AWKWARD_NAMES, report_of, run_stage

PHOTOS = [f"{number}.png" for number in range(12)]


def markup(report, name):
    found = re.search(f'<section[^>]* id="{name}">(.*?)</section>', report.read_text("utf-8"), re.DOTALL)
    return found[1] if found else ""


def text(report, name):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup(report, name))).split())


def chart_words(report, name):
    return {
        html.unescape(words) for words in re.findall(">([^<>]+)</(?:text|span|bdi)>", markup(report, name))
    }


def shown(report, name):
    return re.findall('<figure title="([^"]*)"', markup(report, name))


def test_a_simulated_run_is_shown_whole(tmp_path):
    report = report_of(tmp_path, names=PHOTOS)
    # Rows 2 to 11 are scored: two cats, two dogs, and six unknowns of which the last is called a cat.
    assert "10 images Source-only Adapted Change Accuracy 20.0 90.0 +70.0" in text(report, "comparison")
    assert "cat dog unknown cat 2 dog 2 unknown 1 5" in text(report, "confusion-target")
    assert "unknown was called cat 1" in text(report, "confusion-target")
    assert {"accuracy", "source-only accuracy"} <= chart_words(report, "curve")
    assert {"threshold 0.4", "truly unknown"} <= chart_words(report, "known-scores")
    assert {"source", "target, known", "target, rejected"} <= chart_words(report, "map")
    assert shown(report, "asked") == PHOTOS[:2]
    assert shown(report, "uncertain") == PHOTOS[:1:-1]
    assert set(shown(report, "rejected")) == {PHOTOS[row] for row in (2, 3, 6, 7, 10)}
    assert markup(report, "rejected").count("data:image/jpeg") == 5
    assert "acclimate serve" in text(report, "next")


def test_each_new_class_gets_a_group_and_the_report_is_repeatable(tmp_path):
    report = report_of(tmp_path, new=3, pool=51)
    shelves = markup(report, "rejected").split('class="shelf"')[1:]
    kinds = [{int(row) % 5 for row in re.findall('<figure title="row([0-9]+)', shelf)} for shelf in shelves]
    assert sorted(map(sorted, kinds)) == [[2], [3], [4]]
    assert {"cat", "dog", "A", "B", "C"} <= chart_words(report, "map")
    assert "data:image/jpeg" not in report.read_text("utf-8")
    first = report.read_bytes()
    assert run_stage(tmp_path).read_bytes() == first


def test_without_truth_it_says_how_to_get_an_estimate(tmp_path):
    report = report_of(tmp_path, truth=False, source_size=None, asked=0, pool=3)
    assert "set query.audit" in text(report, "estimate")
    assert not markup(report, "comparison") + markup(report, "confusion-target")
    assert text(report, "map").startswith("Map of the target")
    assert "Nothing has been answered" in text(report, "asked")


def test_an_audit_gives_an_interval_and_its_open_questions_stay_hidden(tmp_path):
    estimate = {"accuracy": 85.0, "low": 67.78, "high": 93.85, "audited": 20}
    report = report_of(tmp_path, truth=False, estimate=estimate, open_audit=[10, 11])
    assert "85% of the 20 audit answers" in text(report, "estimate")
    assert "68% to 94%" in text(report, "estimate")
    assert shown(report, "uncertain")[0] == "row9"
    assert "row10" not in shown(report, "rejected")
    assert "Label the 2 examples of round 2" in text(report, "next")


def test_an_audit_that_lags_behind_the_pool_gives_no_figure(tmp_path):
    report = report_of(tmp_path, truth=False, audit={"answered": 16, "owed": 12, "covers_pool": False})
    assert "does not cover today's pool" in text(report, "estimate")
    assert "needs 12 more answers" in text(report, "estimate")
    assert "%" not in text(report, "estimate") and "query.audit" not in text(report, "estimate")
    assert "the audit is incomplete" in report.read_text("utf-8")


def test_copies_of_the_source_are_counted(tmp_path):
    report = report_of(tmp_path, leaked={"target": 1, "test": 18})
    assert "The target holds 1 copy of a source example" in text(report, "leaked-target")
    assert "Nothing is left" not in text(report, "leaked-target")
    assert re.search("test set holds 18 copies .* Nothing is left to score", text(report, "leaked-test"))


@pytest.mark.slow
def test_the_charts_draw_their_values_against_their_own_axes(tmp_path, page):  # noqa: F811
    page.goto(report_of(tmp_path, truth=False, test=True).as_uri())

    def centre(selector, axis):
        box = page.locator(selector).first.bounding_box()
        return box[axis] + box["width" if axis == "x" else "height"] / 2

    dot = "#curve .blue circle:last-of-type"  # 80% with 2 labels
    assert centre(dot, "y") == pytest.approx(centre("#curve text:text-is('80')", "y"), abs=2)
    assert centre(dot, "x") == pytest.approx(centre("#curve text:text-is('2')", "x"), abs=2)
    # Five examples score 0.1 and are rejected.
    bar = page.locator("#known-scores .orange rect").nth(4).bounding_box()
    assert bar["y"] == pytest.approx(
        centre("#known-scores text:text-is('4')", "y") - bar["height"] / 5, abs=2
    )
    threshold = centre("#known-scores g > line", "x")
    assert threshold == pytest.approx(centre("#known-scores text:text-is('0.4')", "x"), abs=2)


def test_a_test_set_scores_a_closed_set_of_other_features(tmp_path):
    report = report_of(tmp_path, truth=False, test=True, source_size=5, threshold=0, new=0)
    assert "no source-only model" in text(report, "comparison")
    assert "Test set, 12 examples Adapted Accuracy 91.7" in text(report, "comparison")
    assert "cat dog cat 6 dog 1 5" in text(report, "confusion-test")
    assert "source" not in chart_words(report, "map")
    assert not any("threshold" in word for word in chart_words(report, "known-scores"))
    assert not markup(report, "rejected")


def test_images_that_are_gone_or_changed_leave_a_gap(tmp_path):
    report_of(tmp_path, names=PHOTOS, new=0, asked=3)
    (tmp_path / "night" / PHOTOS[0]).unlink()
    assert text(run_stage(tmp_path), "asked").endswith("missing cat dog cat")
    shutil.rmtree(tmp_path / layout.MEMO)
    (tmp_path / "night" / PHOTOS[1]).write_text("no longer an image")
    report = run_stage(tmp_path)
    assert text(report, "asked").endswith("missing cat missing dog cat")
    assert "Nothing was rejected" in text(report, "rejected")


@pytest.mark.slow
def test_a_large_pool_of_many_classes_is_sampled(tmp_path):
    classes = [f"class{number:03}" for number in range(300)]
    report = report_of(tmp_path, classes=classes, new=40, pool=20_000, asked=1000)
    assert report.stat().st_size < 500_000
    assert "700 target and 400 source" in text(report, "map")
    assert "1,500 of 2,320" in text(report, "rejected")
    assert "120 of 1,000" in text(report, "asked")
    assert "Of the 300 classes, these are the 31" in text(report, "confusion-target")
    assert "class279 was called class280 1" in text(report, "confusion-target")


@pytest.mark.slow
def test_names_stay_text_and_the_page_fits_a_narrow_window(tmp_path, page):  # noqa: F811
    names = [f"{number}{name}.png" for number, name in enumerate([*AWKWARD_NAMES, "long" * 50] * 6)]
    report = report_of(tmp_path, classes=AWKWARD_NAMES, new=1, names=names, asked=10)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(report.as_uri())
    page.locator("#rejected summary").first.click()
    assert page.locator("#rejected pre").first.inner_text().split("\n")[0] in names
    assert page.locator("#asked figcaption").all_text_contents() == AWKWARD_NAMES
    assert page.locator("#asked img").evaluate_all("all => all.map(image => image.alt)") == names[:10]
    assert page.locator(".matrix tbody th").all_text_contents() == [*AWKWARD_NAMES, "unknown"]
    assert {"猫", "<!--<script>", "$\\frac{ {{7*7}}$"} <= chart_words(report, "map")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.scripts.length") == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
def test_a_later_round_imports_nothing_heavy_and_decodes_no_thumbnail_again(tmp_path):
    first = report_of(tmp_path, names=[f"{number}.png" for number in range(40)]).read_bytes()
    code = """
import sys, PIL.Image, adapt.stages.report
del PIL.Image.open
adapt.stages.report.run(None)
print(*{"torch", "sklearn", "scipy", "matplotlib", "onnx", "onnxruntime", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == []
    assert (tmp_path / layout.REPORT).read_bytes() == first


def test_a_damaged_memo_is_made_again(tmp_path):
    first = report_of(tmp_path, names=[f"{number}.png" for number in range(20)]).read_bytes()
    kept = list((tmp_path / layout.MEMO).rglob("*.*"))
    assert {file.suffix for file in kept} == {".json", ".npy"}
    for file in kept:
        file.write_bytes(file.read_bytes()[:140])
    assert run_stage(tmp_path).read_bytes() == first

"""`acclimate status` at each point of the loop."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from adapt.data.embedded import Embedded
from adapt.data.labels import Label
from adapt.evaluation.results import AuditState, Comparison, Results
from adapt.workspace import fingerprints, layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.label_sheet import Sheet
from adapt.workspace.root import Workspace
from serve.errors import InputError
from serve.releases.record import Figures, Record
from tests.helpers.files import write
from tests.helpers.labeling import IDS, digest, fill_batch, import_text, repro, set_params
from tests.helpers.servers import acclimate
from tests.helpers.tiny_model import picture

ESTIMATE = {"audited": 20, "accuracy": 85, "low": 67.8, "high": 93.8}
WHOLE = AuditState(answered=20, owed=0, covers_pool=True)


def set_results(**figures):
    results = Results.model_validate_json(layout.METRICS.read_bytes())
    write(layout.METRICS, results.model_copy(update=figures).model_dump_json())


@pytest.fixture
def status(capsys):
    def run():
        capsys.readouterr()
        acclimate("status")
        return capsys.readouterr().out

    return run


def test_outside_a_workspace(tmp_path, monkeypatch, status):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="acclimate init"):
        status()


def test_before_the_first_run(fresh, status):
    assert status() == "No model has been adapted here yet.\nNext: run `dvc repro`.\n"


def test_it_leads_through_two_rounds(waiting, status):
    said = status()
    assert said.startswith("Round 1 of 2: 0 of 6 labels spent.\n") and "Next: label the batch of 4," in said
    assert "calls 25.0% of the target unknown" in said and "set `query.audit`" in said

    fill_batch("mug", "skip")
    assert "Next: run `acclimate labels import reports/to_label.csv`" in status()
    acclimate("labels", "import", layout.TO_LABEL)
    said = status()
    assert "2 of 6 labels spent." in said and "2 of 4 are answered" in said

    fill_batch("mug", "skip", "NA", "unknown")
    acclimate("labels", "import", layout.TO_LABEL)
    assert "Next: run `dvc repro`. Changes in labels.csv that are not fitted yet: 4." in status()

    repro(IDS[4:6], round=2)
    assert status().startswith("Round 2 of 2: 4 of 6 labels spent.\n")
    import_text("id,label\nd.png,007\nx/e.png,007\ny/e.png,mug\n")
    repro()
    set_results(estimate=ESTIMATE, audit=WHOLE)
    said = status()
    assert said.startswith("The rounds are over: 6 of 6 labels spent, and 1 given unasked.\n")
    assert "audit of 20: 85% (90% interval: 68 to 94)" in said
    assert "Next: `acclimate deploy`" in said and "raise `query.budget`" in said


@pytest.mark.parametrize("edited", ["id,label,kind\nd.png,NA,given\n", "id,label\n"])
def test_a_corrected_or_removed_answer_is_not_fitted_yet(waiting, status, edited):
    import_text("id,label\nd.png,mug\n")
    repro()
    write(layout.LABELS, edited)
    assert "not fitted yet: 1." in status()


def test_a_correction_in_either_file_is_the_newer_one(waiting, status):
    fill_batch("mug")
    acclimate("labels", "import", layout.TO_LABEL)
    fill_batch("NA")
    assert "Answers there that are not in labels.csv yet: 1." in status()
    import_text("id,label\na.png,007\n", "--overwrite")
    assert "not in labels.csv" not in status()


def test_a_typo_in_labels_csv(waiting, status):
    write(layout.LABELS, "id,label\nd.png,[red]mug\n")
    assert "'[red]mug' of 'd.png' is not a class" in status()


def test_a_changed_parameter(waiting, status):
    write(layout.DVC_LOCK, "stages:\n  adapt:\n    params:\n      params.yaml:\n        query.budget: 0.05\n")
    assert "has changed" not in status()
    set_params(query__budget=9)
    assert "params.yaml has changed: 'query.budget'" in status()


def test_images_that_were_added_or_moved(waiting, status):
    Path("new/d.png").rename("new/moved.png")
    for name in ("late.png", ".DS_Store", os.fsdecode(b"caf\xe9.png")):
        write(Path("new", name), Path("new/a.png").read_bytes())
    Path("new/broken link.png").symlink_to("gone.png")
    assert "added, moved or removed: 'd.png', 'late.png', 'moved.png'." in status()
    repro(IDS[:4])
    assert "Next: label the batch of 4," in status()


def test_an_unreadable_image_is_named_and_its_label_is_not_waited_for(waiting, status):
    target = Workspace().manifest("target")
    readable = target.distinct_rows({digest("d.png")})
    Embedded(target, np.zeros((len(target), 2))).take(readable).save(layout.FEATURES / "target")
    import_text("id,label\nd.png,mug\n")
    said = status()
    assert "cannot be read: 'd.png'." in said and "Next: label the batch of 4," in said


@pytest.mark.parametrize("output", [layout.METRICS, layout.REPORT, layout.ARCHIVES[1]], ids=str)
def test_a_run_that_stopped_in_a_stage(waiting, status, output):
    output.unlink()
    assert "The last run has not finished." in status()


def test_a_dvc_lock_that_was_cut_short(waiting, status):
    write(layout.DVC_LOCK, "stages:\n  pull:\n    deps:\n    - pa")
    with pytest.raises(InputError, match=r"dvc\.lock is damaged; delete it"):
        status()


def test_a_simulated_run_is_shown_beside_source_only(waiting, status):
    scored = Comparison(examples=6, adapted={"hos": 91.24}, source_only={"hos": 55})
    repro(simulated=[Label("a.png", "mug", 1, sha256=digest("a.png"))], target=scored)
    said = " ".join(status().split())
    assert said.startswith("A simulated run, answered from the truth: 1 of 6 labels spent.")
    assert "source-only 55.0" in said and "91.2" in said and "`acclimate serve`" in said


def test_the_live_release(waiting, status):
    assert "No release is live" in status()
    write(layout.RELEASES / "v1/model.onnx", layout.MODEL.read_bytes())
    Record().deployed("v1", Figures()).save(layout.RELEASE_RECORD)
    assert "Live release: v1, which is the candidate." in status()
    write(layout.MODEL, b"newer")
    assert "Live release: v1, which is not the candidate; `acclimate deploy`" in status()


def test_vanished_answers_are_named_and_labels_csv_is_parsed_once(waiting, status, monkeypatch):
    import_text("id,label\nd.png,mug\n")
    write(layout.LABELS, "id,label\n")
    parsed = []
    monkeypatch.setattr("adapt.workspace.answers.Sheet", lambda path: parsed.append(path) or Sheet(path))
    assert "1 answer has vanished from labels.csv or changed back: 'd.png'." in status()
    assert len(parsed) == 1


def test_an_audit_is_not_shown_once_the_pool_has_moved_on(waiting, status):
    set_results(estimate=ESTIMATE, audit=WHOLE)
    assert "85%" in status()
    for number in range(20):
        write(Path(f"new/{number}.png"), picture("red"))
    said = status()
    assert "85%" not in said and "that the audit covers today's pool" in said
    repro(IDS[:4])
    set_results(audit=AuditState(answered=20, owed=15, covers_pool=False))
    assert (
        "does not cover today's pool, so it gives no accuracy. Audit questions to answer first: 15"
        in status()
    )


def test_an_audit_is_not_shown_once_other_pictures_have_taken_the_same_names(waiting, status):
    set_results(estimate=ESTIMATE, audit=WHOLE)
    write(layout.FINGERPRINTS / "data.txt", fingerprints.data(Workspace().params(), Workspace()))
    assert "85%" in status()
    for name in IDS:
        write(Path("new", name), picture("red"))
    said = status()
    assert "85%" not in said and "The data may have changed" in said


def test_an_estimate_that_an_earlier_version_never_checked_is_not_shown(waiting, status):
    import_text("id,label\na.png,mug\n")
    repro(estimate=ESTIMATE)
    said = status()
    assert "85%" not in said and "until `dvc repro` has checked" in said


def test_an_outdated_unknown_is_neither_unfitted_nor_an_answer_to_its_new_question(waiting, status):
    import_text("id,label\nshelf/b.png,unknown\n")
    set_params(data__new_classes=["pen"])
    repro(["shelf/b.png", "d.png"])
    record = Workspace().run_record()
    old = AnswerStore(Workspace()).read()
    write(layout.RUN, record.model_copy(update={"answers": [], "outdated": old}).model_dump_json())
    set_results(labels=0)
    said = status()
    assert "are asked again: 1." in said and "Next: label the batch of 2," in said
    import_text("id,label\nshelf/b.png,unknown\nd.png,mug\n")
    assert "not fitted yet: 2." in status()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        (
            "adapt.cli, adapt.labeling.status",
            {"numpy", "torch", "scipy", "sklearn", "onnx", "onnxruntime", "PIL", "httpx"},
        ),
        ("adapt.stages.evaluate", {"torch", "scipy", "sklearn", "onnx"}),
    ],
)
def test_status_and_evaluate_import_nothing_heavy(module, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    )
    assert not heavy.intersection(loaded.split())

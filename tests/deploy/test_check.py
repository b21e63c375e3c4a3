"""The check before a release, on a tiny model whose answers are known: see tests/helpers/tiny_model.py."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from adapt.config.editing import render_params
from adapt.data.domains import read_domain
from adapt.data.embedded import Embedded
from adapt.data.labels import Label, write_labels
from adapt.deploy import evidence, releasing
from adapt.evaluation.results import AuditState
from adapt.query.budget import Budget
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from adapt.workspace.run_record import RunRecord
from serve.errors import InputError
from serve.inference.model import Model
from serve.releases.record import Record
from tests.helpers import tiny_model
from tests.helpers.candidates import write_metrics, write_model
from tests.helpers.files import write
from tests.helpers.tiny_model import CLASSES, picture

SWAPPED = ["red", "green", "blue"]
# The known score is about 1 for a colour, 0.79 for a faint red and 0.33 for a stone.
ROWS = {"blue": [1, 0, 0], "red": [0, 0, 1], "faint": [0, 0, 0.2], "stone": [0, 0, 0]}
REJECTS_ALL, REJECTS_FAINT, REJECTS_NONE, CANNOT_REJECT = 1.5, 0.9, 0.1, 0.0


class Site:
    """A workspace, away from the current folder, with only the files that a deploy reads."""

    def __init__(self, root, monkeypatch):
        self.workspace, self._monkeypatch, self._written = Workspace(root), monkeypatch, 0
        self.answers, self.audit = [], None

    @property
    def live(self):
        return Record.load(self.workspace / layout.RELEASE_RECORD).live

    def features(self, name, **counts):
        """A file of distinct rows, mixed evenly."""
        kinds = np.random.default_rng(0).permutation(np.repeat(list(counts), list(counts.values())))
        shifts = (self._written + np.arange(len(kinds))) / 1000
        self._written += len(kinds)
        rows = np.float32([ROWS[kind] for kind in kinds] + shifts[:, None])
        np.savez(
            path := self.workspace / f"{name}.npz",
            features=rows,
            labels=np.char.replace(kinds, "faint", "red"),
        )
        return path

    def embed(self, role, path):
        domain = read_domain(path, labelled=True)
        features = domain.features() if domain.kind == "features" else np.zeros((len(domain), 1), np.float32)
        Embedded(domain.model_copy(update={"labels": None}), features).save(
            self.workspace / layout.FEATURES / role
        )
        return domain

    def pool(self, answers=0, kind="query", path=None, **counts):
        self.target = target = self.embed("target", path or self.features("pool", **counts))
        examples = list(zip(target.ids, target.labels, target.digests, strict=True))[:answers]
        self.answer(
            [Label(name, said.replace("stone", "unknown"), 1, kind, sha) for name, said, sha in examples]
        )
        write_labels(self.workspace / layout.LABELS, self.answers)

    def answer(self, answers):
        self.answers = answers
        run = RunRecord(
            classes=CLASSES, method="auto", simulated=False, budget=Budget(9, 1), answers=answers, batch=[]
        )
        write(self.workspace / layout.RUN, run.model_dump_json())

    def build(self, version, threshold=0.6, *, input="features", metrics=True, **model):
        self._monkeypatch.setattr(tiny_model, "THRESHOLD", threshold)
        file = write_model(self.workspace, version, input=input, **model)
        pool, share = self.workspace.embedded("target"), 10
        if pool and pool.domain.kind == input == "features":
            share = 100 * float((Model(file, "cpu").run(np.array(pool.features))["label"] < 0).mean())
        if metrics:
            write_metrics(
                self.workspace, version, labels=len(self.answers), called_unknown=share, audit=self.audit
            )

    def deploy(self, version, *threshold, test=None, force=False, **model):
        self.build(version, *threshold, **model)
        releasing.deploy(self.workspace, test and str(test), force=force)
        assert self.live == version

    def refuses(self, reason, *threshold, **options):
        before = self.live
        with pytest.raises(InputError, match=f"(?s){reason}.*--force"):
            self.deploy("refused", *threshold, **options)
        assert self.live == before and not (self.workspace / layout.RELEASES / "refused").exists()


@pytest.fixture
def site(tmp_path, monkeypatch):
    return Site(tmp_path, monkeypatch)


@pytest.fixture
def said(capsys):
    return lambda: " ".join(capsys.readouterr().err.split())


def write_pictures(folder, **counts):
    for label, count in counts.items():
        for number in range(count):
            colour = {"green": "lime", "stone": "grey"}.get(label.lower(), label)
            write(folder / label / f"{number}.png", picture(colour, size=(10 + number, 10)))
    return folder


@pytest.mark.parametrize("answers", [0, 30])
@pytest.mark.parametrize(
    ("threshold", "reason"),
    [
        (REJECTS_ALL, "calls 100% of the pool unknown"),
        (REJECTS_NONE, "calls 0% of the pool unknown"),
        (CANNOT_REJECT, "never answers unknown"),
    ],
)
def test_a_model_that_calls_everything_or_nothing_unknown_needs_force(site, answers, threshold, reason):
    site.pool(answers, red=40, blue=30, stone=30)
    site.deploy("good")
    site.refuses(reason, threshold)
    site.deploy("forced", threshold, force=True)
    site.deploy("mended")


def test_answers_that_hold_no_unknown_excuse_a_model_that_rejects_none_unless_it_cannot(site):
    site.pool(20, red=30, faint=30)
    site.deploy("wary", REJECTS_FAINT)
    site.refuses("never answers unknown", CANNOT_REJECT)
    site.deploy("taught")


def test_a_few_new_answers_excuse_rejecting_nothing_unless_the_threshold_was_lowered(site):
    def built(unknown):
        return {"metrics": False, "provenance": {"labels": len(site.answers), "called_unknown": unknown}}

    site.deploy("no-labels", **built(27))
    site.refuses("calls 0%", **built(0))
    site.answer([Label(name, "red", 1, "query", name) for name in "abc"])
    site.refuses("calls 0%", REJECTS_NONE, **built(0))
    site.deploy("taught", **built(0))


def test_rejection_is_not_turned_off_unnoticed_where_unknowns_are_rare(site):
    site.pool(red=97, stone=3)
    site.deploy("good")
    site.refuses("never answers unknown", CANNOT_REJECT)
    site.deploy("closed", CANNOT_REJECT, force=True)
    site.deploy("still-closed", CANNOT_REJECT)


def test_a_first_round_may_change_most_labels_and_the_table_shows_it(site, said):
    site.pool(red=40, blue=30, faint=20, stone=10)
    site.deploy("no-labels", REJECTS_FAINT, classes=SWAPPED)
    site.pool(20, red=40, blue=30, faint=20, stone=10)
    site.deploy("first-round")
    rest = site.target.labels[20:]
    table, unknown = said(), 100 * rest.count("stone") / 80
    assert "classes 3 3 answers used 0 20 % unknown, of 80 examples" in table
    assert f" {unknown:.1f} % right, of 20 training answers" in table
    assert f"The label changes for {100 - unknown:.1f}% of 80 examples." in table


def test_scrambled_classes_need_force_with_or_without_answers(site):
    site.pool(red=20, blue=20)
    site.deploy("good")
    site.refuses("moves 40 of the 40", classes=SWAPPED)
    site.pool(10, red=20, blue=20)
    site.refuses("clearly worse on the training answers", classes=SWAPPED)


def test_a_lost_class_needs_force_even_if_the_pool_lacks_it(site, said):
    site.pool(red=10)
    site.deploy("good")
    site.refuses("lacks classes .*'green'", classes=["blue", "Green", "red"])
    assert "New classes: 'Green'." in said()


@pytest.mark.parametrize("live", ["none", "without answers", "with answers"])
def test_a_model_that_ignored_answers_whose_files_changed_needs_force(site, live):
    site.pool(64 if live == "with answers" else 0, red=80)
    if live != "none":
        site.deploy("old")
    site.pool(64, red=80)
    stale = [replace(answer, sha256=f"{row:064x}") for row, answer in enumerate(site.answers)]
    renewed = site.answers
    write_labels(site.workspace / layout.LABELS, stale)
    site.answer([])
    site.refuses("uses 0 answers, and ignores 64")
    write_labels(site.workspace / layout.LABELS, stale + renewed)
    site.answer(renewed)
    site.deploy("answered-again")


def test_a_model_that_lost_half_of_the_answers_needs_force(site):
    site.pool(32, red=40)
    site.deploy("old")
    site.pool(16, red=40)
    site.refuses("uses 16 answers, and the live model used 32")
    site.pool(30, red=40)
    site.deploy("two-fewer")


def test_the_first_release_is_checked_too_even_by_a_starting_server(site):
    site.pool(red=40, stone=20)
    site.refuses("calls 100% of the pool unknown", REJECTS_ALL)
    with pytest.raises(InputError, match="deploy --force"), releasing.starting(site.workspace):
        pass
    site.pool(30, red=40, stone=20)
    site.refuses("calls 0% of the pool unknown, and .* of the 30 answers are `unknown`", CANNOT_REJECT)
    site.deploy("good")


def test_a_candidate_that_was_copied_in_is_judged_by_what_it_records(site):
    def built(labels, unknown):
        return {"metrics": False, "provenance": {"labels": labels, "called_unknown": unknown}}

    site.refuses("calls 100%", **built(0, 100))
    site.deploy("good", **built(64, 30))
    for reason, record in (("calls 97%", (64, 97)), ("calls 0%", (64, 0.1)), ("uses 0 answers", (0, 30))):
        site.refuses(reason, **built(*record))
    site.deploy("next", **built(80, 22))


def test_known_and_unknown_examples_are_judged_apart(site, said):
    site.pool(red=50)
    test = site.features("test", red=700, stone=6)
    site.deploy("good")
    site.refuses("clearly worse on the unknown test examples", REJECTS_NONE, test=test)
    assert "706 test examples 100.0 99.2 of the 700 known 100.0 100.0 of the 6 unknown 100.0 0.0" in said()


def test_the_targets_truth_is_used_where_there_is_one(site):
    site.pool(red=80, faint=20)
    write(
        site.workspace / layout.TRUTH, json.dumps(dict(zip(site.target.ids, site.target.labels, strict=True)))
    )
    site.deploy("good")
    site.refuses("clearly worse on the target examples: 20 lost", REJECTS_FAINT)


@pytest.mark.parametrize("covers_pool", [True, False])
def test_with_no_test_set_the_audit_decides_and_a_stale_one_is_called_so(site, said, covers_pool):
    site.pool(50, "audit", red=80, faint=20)
    site.audit = AuditState(answered=50, owed=0, covers_pool=covers_pool)
    site.deploy("good")
    site.refuses("clearly worse on the audit answers", REJECTS_FAINT)
    assert ("does not cover today's pool" in said()) != covers_pool


def test_an_unknown_from_before_a_class_does_not_count_against_naming_it(site, said):
    site.pool(40, "audit", blue=40, faint=20, stone=20)
    outdated = {"label": "unknown", "newer_classes": ("red",)}
    site.answer([replace(one, **outdated) if one.label == "red" else one for one in site.answers])
    site.deploy("before", REJECTS_FAINT)
    site.deploy("after")
    assert f"of {40 - site.target.labels[:40].count('red')} audit answers 100.0 100.0" in said()


def test_a_large_pool_is_sampled(site, said, monkeypatch):
    monkeypatch.setitem(evidence.SAMPLE_SIZES, "features", 50)
    site.pool(red=150, stone=50)
    site.deploy("good")
    site.refuses("calls 100%", REJECTS_ALL)
    assert "of 50 examples" in said()


def test_images_that_changed_or_went_since_the_run_are_left_out(site, said, tmp_path):
    site.pool(path=write_pictures(tmp_path / "pool", red=8, stone=2))
    site.deploy("good", input="images")
    (tmp_path / "pool/red/0.png").unlink()
    write(tmp_path / "pool/red/1.png", picture("blue"))
    site.refuses("calls 100%", REJECTS_ALL, input="images")
    assert "% unknown, of 8 examples 25.0 100.0" in said()


def test_a_clearly_worse_candidate_needs_force(site, said, tmp_path):
    test = write_pictures(tmp_path / "held out", RED=6, green=3, stone=2)
    write(test / "RED/broken.png", b"?")
    shutil.copy(test / "RED/0.png", test / "RED/copy.png")
    data = {"data.dataset": None, "data.source": "gone", "data.target": "gone", "data.test": "held out"}
    write(site.workspace / layout.PARAMS, render_params(data)[0])
    site.deploy("good", input="images")
    site.refuses("clearly worse on the test examples.*good stays live", input="images", classes=SWAPPED)
    assert "% right, of 11 test examples 100.0 45.5" in said()
    site.deploy("confused", input="images", classes=SWAPPED, force=True)
    site.deploy("good", input="images")


def test_copies_of_source_examples_are_not_compared_on(site, said, tmp_path):
    site.embed("source", write_pictures(tmp_path / "source", red=6))
    test = write_pictures(tmp_path / "test", red=6, green=3)
    site.deploy("good", input="images")
    site.deploy("wrong-on-copies", input="images", classes=SWAPPED, test=test)
    text = said()
    assert "in the test set, which are not scored: 6." in text and "of 3 test examples" in text


def test_a_class_that_only_one_model_has_counts_against_the_other(site, said):
    # Both call the first three unknown, which would be right for "narrow" by its own classes.
    features = [[1, 1, 1 + row / 1000] for row in range(3)] + [[0, 0, 1 + row] for row in range(8)]
    np.savez(
        test := site.workspace / "test.npz", features=np.float32(features), labels=["blue"] * 3 + ["red"] * 8
    )
    site.deploy("narrow", classes=["green"] * 3)
    site.deploy("wide", test=test)
    assert "of 11 test examples 0.0 72.7" in said()


def test_what_cannot_be_compared_needs_force(site, tmp_path):
    site.deploy("images", input="images")
    site.refuses("takes 3 features and the live model images")
    site.refuses("neither model can read", input="images", test=site.features("test", red=3))
    site.refuses("does not exist", input="images", test=tmp_path / "gone")
    site.refuses("none of the models' classes", input="images", test=write_pictures(tmp_path / "t", stone=2))
    site.deploy("named", columns=["a", "b", "c"], force=True)
    site.refuses("feature columns differ", columns=["c", "b", "a"])

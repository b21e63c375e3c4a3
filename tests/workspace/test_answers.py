"""The store of answers and its journal, in a workspace that is not the current folder."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapt.data.domains import Domain
from adapt.data.finder import Finder
from adapt.data.labels import Label
from adapt.workspace import label_sheet, layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.batch_file import check_answers
from adapt.workspace.journal import JOURNAL
from adapt.workspace.root import Workspace
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.servers import acclimate
from tests.helpers.workspaces import feature_files, init

CLASSES = ["mug", "pen"]
HASHES = {name: name * 64 for name in "abcdef"}
FINDER = Finder(
    Domain(kind="features", path="/pool.npz", ids=list(HASHES), digests=list(HASHES.values()), labels=None)
)


@pytest.fixture
def store(tmp_path):
    return AnswerStore(Workspace(tmp_path))


@pytest.fixture
def file(tmp_path):
    return tmp_path / layout.LABELS


def add(store, on_conflict="overwrite", **said):
    labels = [Label(name, label, 1, "query", HASHES[name]) for name, label in said.items()]
    return store.add(labels, FINDER, CLASSES, on_conflict)


def pairs(labels):
    return {label.id: label.label for label in labels}


def test_lost_rows_and_lost_corrections_are_reported_and_restored(store, file, capsys):
    add(store, a="mug", b="mug")
    committed = file.read_bytes()
    add(store, b="pen", c="unknown")
    whole = store.read(CLASSES)
    write(file, committed)
    (file.parent / "labels.meta.json").unlink()
    check_answers(store.workspace)
    message = capsys.readouterr().err
    assert "2 answers have vanished" in message and "acclimate labels restore" in message
    assert pairs(store.restore()) == {"b": "pen", "c": "unknown"}
    assert store.read(CLASSES) == whole and not store.vanished()


def test_rows_typed_by_hand_come_back_with_their_own_columns(store, file):
    write(file, "id,label,note\na,mug,chipped\n")
    store.read()
    write(file, "id,label,note\na,pen,chipped\n")
    assert not store.vanished()
    file.unlink()
    store.restore()
    assert file.read_text() == "id,label,round,kind,sha256,note\na,pen,,,,chipped\n"


def test_a_row_may_be_deleted_or_changed_back_on_purpose(store, file):
    add(store, a="mug")
    first = file.read_bytes()
    add(store, a="pen", b="pen", c="pen")
    write(file, first)
    with pytest.raises(InputError, match="no answer has vanished for 'd'"):
        store.forget(["d"])
    store.forget(["a", "b"])
    assert pairs(store.restore()) == {"c": "pen"}
    assert pairs(store.read()) == {"a": "mug", "c": "pen"}


def test_emptying_a_hash_or_sorting_the_rows_loses_nothing(store, file):
    add(store, a="mug", b="pen")
    write(file, f"Label;ID;sha256\nPEN;b;{HASHES['b'].upper()}\nmug;a;\n")
    assert not store.vanished()


def test_correcting_a_row_whose_id_was_typed_loosely_loses_nothing(store, file):
    write(file, "id,label\nA,mug\n")
    add(store, a="pen")
    assert pairs(store.read()) == {"a": "pen"} and not store.vanished()
    write(file, "id,label\nA,mug\n")
    store.restore()
    assert pairs(store.read()) == {"a": "pen"}


def test_a_conflict_changes_neither_the_file_nor_the_journal(store, file):
    add(store, a="mug")
    store.read()
    before = file.read_bytes(), (file.parent / JOURNAL).read_bytes()
    with pytest.raises(InputError, match="--overwrite"):
        add(store, "refuse", b="pen", a="pen")
    assert (file.read_bytes(), (file.parent / JOURNAL).read_bytes()) == before


def test_a_line_that_a_crash_cut_short_costs_no_other(store, file):
    add(store, a="mug")
    with (file.parent / JOURNAL).open("a") as journal:
        journal.write('{"format_version":1,"at":')
    add(store, b="pen")
    write(file, "")
    assert pairs(AnswerStore(store.workspace).vanished()) == {"a": "mug", "b": "pen"}


def test_two_stores_at_once_lose_nothing(store):
    stores = [store, AnswerStore(store.workspace)] * 3
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda one, name: add(one, **{name: "mug"}), stores, HASHES))
    assert pairs(store.read()) == dict.fromkeys(HASHES, "mug") and not store.vanished()


def test_the_file_keeps_its_mode(store, file):
    write(file, "id,label\n").chmod(0o600)
    add(store, a="mug")
    assert file.stat().st_mode & 0o777 == 0o600


def test_an_unchanged_file_is_parsed_once(store, file, monkeypatch):
    write(file, "id,label\na,mug\n")
    calls, read_table = [], label_sheet.read_table
    monkeypatch.setattr(label_sheet, "read_table", lambda *given: calls.append(1) or read_table(*given))
    store.read(), store.vanished(), add(store, b="pen")
    assert len(calls) == 1


@settings(max_examples=15)
@given(
    st.lists(
        st.dictionaries(st.sampled_from("abc"), st.sampled_from([*CLASSES, "unknown"]), min_size=1),
        min_size=1,
        max_size=4,
    ),
    st.integers(0, 3),
)
def test_restoring_after_any_earlier_version_gives_the_last_answers(imports, back):
    with tempfile.TemporaryDirectory() as folder:
        store, versions, expected = AnswerStore(Workspace(Path(folder))), [b""], {}
        for said in imports:
            add(store, **said)
            expected |= said
            versions.append((store.workspace / layout.LABELS).read_bytes())
        write(store.workspace / layout.LABELS, versions[back % len(versions)])
        AnswerStore(store.workspace).restore()
        assert pairs(store.read()) == expected


@pytest.mark.slow
def test_answers_outlive_dvc_experiments_and_git(tmp_path, capsys):
    files = feature_files(tmp_path / "data")
    project = init(tmp_path / "work", *files.options(truth=False))
    # One cheap stage is enough for DVC to save and rewrite labels.csv.
    stage = (
        "stages:\n  copy:\n    cmd: cp labels.csv copy.csv\n    deps: [labels.csv]\n    outs: [copy.csv]\n"
    )
    write(project.root / "dvc.yaml", stage)
    store, said = AnswerStore(Workspace(project.root)), {name: files.answer(name) for name in files.labels}

    def run(*words):
        with contextlib.chdir(project.root):
            acclimate("labels", *words)

    def import_answers(names):
        run(
            "import",
            write(tmp_path / "a.csv", "id,label\n" + "".join(f"{one},{said[one]}\n" for one in names)),
        )

    names = list(said)[::5][:32]
    import_answers(names[:16])
    project.shell("dvc", "exp", "run", "--name", "first")
    import_answers(names[16:])
    for command, left in (("dvc exp apply first", 16), ("git checkout HEAD -- labels.csv", 0)):
        project.shell(*command.split())
        assert len(project.rows(layout.LABELS)) == left
        check_answers(store.workspace)
        assert f"{32 - left} answers have vanished" in capsys.readouterr().err
        run("restore")
        assert pairs(labels := store.read(["ant", "bee", "cat", "dog"])) == {
            name: said[name] for name in names
        }
        assert not any(label.newer_classes for label in labels)

"""Adding, renaming and merging classes."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adapt.data.inputs import read_classes
from adapt.data.labels import read_labels
from adapt.workspace import layout
from adapt.workspace.answers import AnswerStore
from adapt.workspace.classes import add_class, merge_classes, rename_class
from adapt.workspace.root import Workspace
from serve.errors import InputError
from tests.helpers.files import write
from tests.helpers.servers import acclimate
from tests.helpers.workspaces import feature_files, init

HERE = Workspace()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Ant, bee, cat and dog, with an answer for each of the first three and an `unknown`."""
    project = init(tmp_path / "work", *feature_files(tmp_path).options(truth=False))
    monkeypatch.chdir(project.root)
    write(layout.LABELS, "id;label;note\nt0;ant;mine\nt1;Bee;\nt2;cat;\nt3;unknown;\n")
    return project


def classes():
    return read_classes(HERE.params().data)


def said():
    return [label.label for label in read_labels(layout.LABELS)]


def test_answers_follow_a_rename_and_a_merge_and_the_rest_of_both_files_stays(project, capsys):
    acclimate("classes", "rename", "ANT", "no")
    acclimate("classes", "merge", "bee", "no")
    acclimate("classes", "rename", "no", "1.5: =x")
    assert classes() == ["1.5: =x", "cat", "dog"] and said() == ["1.5: =x", "1.5: =x", "cat", "unknown"]
    assert "mine" in layout.LABELS.read_text() and "# old name: new name" in layout.PARAMS.read_text()
    store = AnswerStore(HERE)
    assert not store.vanished() and not any(label.newer_classes for label in store.read(classes()))
    capsys.readouterr()
    acclimate("classes")
    assert capsys.readouterr().out == "class,source,answers\n1.5: =x,60,2\ncat,30,1\ndog,30,0\n"


def test_a_late_answer_with_the_old_name_follows_too(project):
    rename_class(HERE, "ant", "emmet")
    acclimate("labels", "import", write(Path("late.csv"), "id,label\nt0,ant\nt9,Ant\n"))
    assert said() == ["emmet", "Bee", "cat", "unknown", "emmet"]


def test_an_unknown_from_before_an_added_class_is_outdated(project):
    assert add_class(HERE, "  sea   eel ") == "sea eel"
    assert AnswerStore(HERE).read(classes())[-1].newer_classes == ("sea eel",)
    merge_classes(HERE, "sea eel", "unknown")
    assert (
        classes() == ["ant", "bee", "cat", "dog"] and not AnswerStore(HERE).read(classes())[-1].newer_classes
    )


@pytest.mark.parametrize("name", ["???", "a, b", "- x", "{[", "#1", "'\"", "null", "1e3", "${x}", "猫 🐈"])
def test_any_name_survives_params_yaml(project, name):
    add_class(HERE, name)
    rename_class(HERE, name, f"{name}!")
    assert f"{name}!" in classes() and len(classes()) == 5


def test_adding_a_merged_class_again_gives_it_its_source_back(project):
    merge_classes(HERE, "bee", "ant")
    add_class(HERE, "Bee")
    assert HERE.read_inputs().source.labels.count("bee") == 30 and said()[1] == "ant"


@pytest.mark.parametrize(
    ("change", "names", "cause"),
    [
        (add_class, ["CAT"], "already"),
        (add_class, ["Skip"], "reserved"),
        (add_class, [" \u200b"], "needs a name"),
        (add_class, ["ant"], "former name of 'emmet'"),
        (rename_class, ["cat", "ant"], "former name of 'emmet'"),
        (rename_class, ["cat", "dog"], "merge"),
        (rename_class, ["catt", "lynx"], "Did you mean 'cat'"),
        (merge_classes, ["cat", "Cat"], "itself"),
    ],
)
def test_a_change_that_would_misplace_answers_is_refused(project, change, names, cause):
    rename_class(HERE, "ant", "emmet")
    before = layout.PARAMS.read_bytes(), layout.LABELS.read_bytes()
    with pytest.raises(InputError, match=cause):
        change(HERE, *names)
    assert (layout.PARAMS.read_bytes(), layout.LABELS.read_bytes()) == before


def test_names_that_are_swapped_by_hand_are_refused(project):
    with pytest.raises(InputError, match="both an old name and a new one"):
        project.set("data.renamed", {"ant": "bee", "bee": "ant"}) and HERE.params()


@pytest.mark.slow
def test_the_truth_and_the_model_take_the_new_names(tmp_path, monkeypatch):
    project = init(tmp_path / "work", *feature_files(tmp_path).options())
    monkeypatch.chdir(project.root)
    rename_class(HERE, "ant", "zebra")
    merge_classes(HERE, "bee", "cat")
    assert project.build().model.classes == ["cat", "dog", "zebra"]
    assert project.metrics["target"]["adapted"]["os_star"] > 80


NAMES = st.sampled_from(["ant", "Ant", "bee", "cat", "dog", "eel", "fox", "unknown"])


@pytest.mark.slow
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from([add_class, rename_class, merge_classes]), NAMES, NAMES), max_size=5)
)
def test_after_any_changes_every_answer_is_a_class(project, changes):
    for change, *names in changes:
        try:
            change(HERE, *names[: 1 if change is add_class else 2])
        except InputError:
            continue
        assert {label.lower() for label in said()} <= {name.lower() for name in (*classes(), "unknown")}
    assert len(said()) == 4

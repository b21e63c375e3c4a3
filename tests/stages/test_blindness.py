"""Truth, file names and row order cannot reach the model."""

import numpy as np

from adapt.workspace import layout
from tests.helpers.workspaces import NAMES, init, write_truth


def test_the_truth_of_unqueried_examples_does_not_change_the_model(tmp_path, files):
    honest = init(tmp_path / "honest", *files.options()).build()
    asked = {row["id"] for row in honest.rows(layout.QUERIES)}
    rng = np.random.default_rng(0)
    write_truth(
        files.truth, {id: label if id in asked else rng.choice(NAMES) for id, label in files.labels.items()}
    )
    scrambled = init(tmp_path / "scrambled", *files.options()).build()
    assert scrambled.version == honest.version
    assert (
        scrambled.metrics["target"]["adapted"]["accuracy"]
        < 50
        < honest.metrics["target"]["adapted"]["accuracy"]
    )


def test_the_order_and_the_ids_of_the_rows_do_not_change_the_model(tmp_path, files):
    before = init(tmp_path / "before", *files.options()).build()
    order = np.random.default_rng(0).permutation(len(files.features))
    np.savez(files.target, features=files.features[order])
    write_truth(files.truth, {new: files.labels[f"t{old}"] for new, old in enumerate(order)})
    assert init(tmp_path / "after", *files.options()).build().version == before.version


def test_labels_inside_the_target_file_count_only_when_truth_names_it(tmp_path, files):
    plain = init(tmp_path / "plain", *files.options(truth=False)).build()
    np.savez(
        files.target, features=files.features, ids=list(files.labels), labels=list(files.labels.values())
    )
    labelled = init(tmp_path / "labelled", *files.options(truth=False)).build()
    assert labelled.version == plain.version and "target" not in labelled.metrics
    named = init(tmp_path / "named", *files.options(truth=False), "--truth", files.target).build()
    assert named.metrics["labels"] == 9


def test_a_test_set_is_scored_and_never_asked_about(tmp_path, files):
    ids, labels = list(files.labels), list(files.labels.values())
    np.savez(tmp_path / "test.npz", features=files.features[:90], labels=labels[:90])
    tested = init(
        tmp_path / "tested", *files.options(), "--test", tmp_path / "test.npz", "--budget", 20
    ).build()
    assert tested.metrics["test"]["examples"] == 90
    assert not {row["id"] for row in tested.rows(layout.QUERIES)} & set(ids[:90])
    np.savez(files.target, features=files.features[90:], ids=ids[90:])
    assert init(tmp_path / "untested", *files.options(), "--budget", 20).build().version == tested.version


def test_a_copy_of_a_queried_example_is_neither_asked_about_nor_scored(tmp_path, files):
    np.savez(files.target, features=np.tile(files.features, (2, 1)))
    write_truth(files.truth, dict(enumerate(2 * list(files.labels.values()))))
    workspace = init(tmp_path / "work", *files.options(), "--budget", 20).build()
    assert len({int(row["id"]) % 180 for row in workspace.rows(layout.QUERIES)}) == 20
    assert workspace.metrics["target"]["examples"] == 2 * (180 - 20)

"""Which labels count when the method's needs are checked."""

import numpy as np
import pytest

from serve.errors import InputError
from tests.helpers.workspaces import feature_files, init


def test_a_label_on_a_test_example_does_not_count(tmp_path):
    files = feature_files(tmp_path / "data", unknown=0)
    rows = {label: row for row, label in enumerate(files.labels.values())}
    np.savez(tmp_path / "test.npz", features=files.features[[rows["cat"]]], labels=["cat"])
    options = ["--test", tmp_path / "test.npz", "--method", "plr-sa"]
    workspace = init(tmp_path / "work", *files.options(truth=False), *options)
    workspace.answer({"id": f"t{row}", "label": label} for label, row in rows.items())
    with pytest.raises(InputError, match="has none of 'cat';"):
        workspace.build(stop="train_source")

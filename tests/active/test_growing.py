"""A pool that is prepared in steps ends with the model of the whole."""

import numpy as np
import pytest

import acclimate
from adapt.active import growing
from adapt.data.labels import Label
from adapt.workbench.view import Basis, View
from adapt.workspace.root import Workspace
from tests.helpers.backbones import CLASSES, WORDS, transformer_folder
from tests.helpers.synthetic import write_pictures
from tests.helpers.workspaces import init

pytestmark = pytest.mark.slow


def test_it_starts_on_a_few_and_a_sample_gives_the_whole_pools_model(tmp_path, monkeypatch):
    monkeypatch.setattr(growing, "STEP", 20)
    monkeypatch.setattr(growing, "RESERVE", 4)
    write_pictures(tmp_path / "source", CLASSES, 5, seed=7)
    write_pictures(tmp_path / "new", WORDS, 60, shifted=True, seed=7)
    for number in range(30):
        (tmp_path / f"new/broken{number}.png").write_bytes(b"%d" % number)
    data = [
        "--source",
        tmp_path / "source",
        "--target",
        tmp_path / "new",
        "--budget=30",
        "--set=query.audit=6",
    ]
    data += ["--backbone", transformer_folder(tmp_path / "network"), "--set=query.sample=100"]
    home, output = Workspace(init(tmp_path / "work", *data).root), Workspace(tmp_path / "prepared")
    pool, sizes = growing.GrowingPool(home.params(), home, output), []
    ids = [f"{name}/{number}.png" for name in CLASSES for number in range(4)]
    labels = [Label(name, name[:3], 1) for name in ids]
    while not pool.is_done(labels):
        if prepared := pool.step(labels):
            basis = Basis(prepared, output, home)
            sizes.append(len(basis.core.index.pool))
    assert sizes[0] < 45 and 100 <= sizes[-1] < 130 and basis.prepared.is_complete

    answers = {one.sha256: one for one in basis.core.index.match(labels).values()}
    outlook, learner = View(basis, answers, 1).outlook, acclimate.Learner.open(home.root)
    learner.teach({name: name[:3] for name in ids})
    certainty = dict(zip(learner.ids, (one.certainty for one in learner.predict()), strict=True))
    np.testing.assert_allclose(
        outlook.certainty, [certainty[name] for name in basis.core.index.pool.ids], atol=1e-4
    )

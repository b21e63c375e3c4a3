"""Which labels count when the method's needs are checked."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from adapt.config.params import load_params
from adapt.stages import checks
from adapt.workspace import layout
from adapt.workspace.root import Workspace
from tests.helpers.files import write
from tests.helpers.labeling import repro, set_params


def test_a_label_on_a_test_image_does_not_count(fresh, monkeypatch):
    def embedded(role):
        return SimpleNamespace(domain=Workspace().manifest(role), features=np.zeros((1, 2)))

    monkeypatch.setattr(Workspace, "embedded", staticmethod(embedded))
    write(Path("held/mug/a.png"), Path("new/a.png").read_bytes())
    write(layout.LABELS, "id,label\na.png,mug\nd.png,NA\n")
    set_params(data__test="held")
    repro()
    assert set(checks.check_method(load_params(layout.PARAMS)).unlabelled_classes) & {"mug", "NA"} == {"mug"}

"""Source models and backbones as folders: what is saved comes back, and a wrong folder is refused."""

import json

import pytest

from adapt.data.source_model import DESCRIPTION_FILE
from adapt.models.bundle import Bundle
from adapt.models.source import SourceClassifier
from serve.errors import InputError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ["cup", "hat"]}, "has 3 outputs but 2 classes"),
        ({"classes": ["cup", "hat", "key", "pen"]}, "has 3 outputs but 4 classes"),
        ({"classes": ["cup", "Cup", "pen"]}, "all different"),
        ({"classes": ["cup", "unknown", "pen"]}, "none of them 'unknown'"),
        ({"classes": "cup"}, "is not a source model"),
        ({"format_version": 2}, "upgrade Acclimate"),
    ],
)
def test_a_description_that_does_not_fit_the_model_is_refused(tmp_path, changes, message):
    Bundle(["cup", "hat", "pen"], SourceClassifier(4, 3), None).save(tmp_path)
    file = tmp_path / DESCRIPTION_FILE
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        Bundle.load(str(tmp_path))

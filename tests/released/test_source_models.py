"""Source models that commit 7d0d6ad saved give the outputs that they gave then."""

from importlib.metadata import version

import numpy as np
import pytest
import torch

from adapt.models.bundle import Bundle
from serve.errors import InputError

pytestmark = pytest.mark.slow

# The number is the version of transformers that saved it. None had a processor, and I-JEPA had no pooling.
TRANSFORMERS = [
    f"{name}-{major}" for name in ("dinov2", "vit", "vit-pooler", "ijepa", "siglip") for major in "45"
]


@pytest.mark.parametrize("name", ["features", "timm", "timm-imported", *TRANSFORMERS])
@torch.no_grad()
def test_it_opens_and_is_saved_again_unchanged(released, tmp_path, name):
    folder = released / "source_models" / name
    if name in ("dinov2-5", "vit-5", "vit-pooler-5", "ijepa-5") and version("transformers").startswith("4."):
        # Version 5 renamed these layers, and 7d0d6ad stored the new names.
        with pytest.raises(InputError, match=r"transformers 4\S+ finds no values"):
            Bundle.load(str(folder))
        return
    stored = np.load(folder.with_suffix(".npz"))
    Bundle.load(str(folder)).save(tmp_path)
    for bundle in (Bundle.load(str(folder)), Bundle.load(str(tmp_path))):
        network = bundle.network(bundle.classes)
        features = network.backbone(torch.from_numpy(stored["inputs"]))
        assert bundle.classes == ["cup", "hat", "pen"]
        np.testing.assert_allclose(features, stored["features"], atol=1e-4)
        np.testing.assert_allclose(
            network.classifier(features).probabilities, stored["probabilities"], atol=1e-4
        )

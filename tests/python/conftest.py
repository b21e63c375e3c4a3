import pytest

from tests.helpers.synthetic import clusters
from tests.helpers.workspaces import NAMES


@pytest.fixture
def arrays():
    """The source's features and classes, then the pool's. Two of the pool's six classes are unknown."""
    xs, ys, pool, truth = clusters(known=4, unknown=2, per_class=30, shift=0.7)
    return xs, NAMES[ys], pool, ["unknown" if label > 3 else str(NAMES[label]) for label in truth]

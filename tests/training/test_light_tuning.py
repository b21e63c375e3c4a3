import torch
from torch import nn

from adapt.training.light_tuning import LowRank, recoloured
from adapt.training.optimisation import seeded


def test_a_low_rank_update_starts_at_nothing_and_merges_into_its_layer():
    with seeded(0), torch.no_grad():
        layer, inputs = nn.Linear(12, 10), torch.randn(5, 12)
        adapted, before = LowRank(layer), layer(inputs)
        torch.testing.assert_close(adapted(inputs), before)
        adapted.up.normal_()
        after = adapted(inputs)
        assert not torch.allclose(after, before)
        torch.testing.assert_close(adapted.merged()(inputs), after)


def test_recolouring_keeps_the_shape():
    with seeded(0):
        grey = 255 * (torch.rand(20, 6, 6, 1) > 0.5).float().expand(-1, -1, -1, 3)
        painted = recoloured(grey)
    assert 0 < sum(torch.equal(one, other) for one, other in zip(painted, grey, strict=True)) < 20
    assert torch.equal(painted == painted[:, :1, :1], grey == grey[:, :1, :1])

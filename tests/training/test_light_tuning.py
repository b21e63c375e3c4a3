import pytest
import timm
import torch
from torch import nn

from adapt.training.light_tuning import LowRank, _add_low_rank, recoloured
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


@pytest.mark.parametrize("name", ["eva02_tiny_patch14_224", "beit_base_patch16_224"])
def test_a_layer_whose_weight_is_read_directly_is_tuned_too(name):
    with seeded(0):
        network = timm.create_model(name, img_size=32, depth=1, embed_dim=48, num_heads=3, num_classes=0)
        adapted = _add_low_rank(network.requires_grad_(False))
        network(torch.randn(2, 3, 32, 32))[:, 0].sum().backward()
    assert adapted["blocks.0.attn.qkv"].up.grad.any()


def test_recolouring_keeps_the_shape():
    with seeded(0):
        grey = 255 * (torch.rand(20, 6, 6, 1) > 0.5).float().expand(-1, -1, -1, 3)
        painted = recoloured(grey)
    assert 0 < sum(torch.equal(one, other) for one, other in zip(painted, grey, strict=True)) < 20
    assert torch.equal(painted == painted[:, :1, :1], grey == grey[:, :1, :1])

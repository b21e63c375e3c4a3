"""The formulas of the default method, each against a plain calculation."""

import pytest
import torch
from torch.nn.functional import normalize

from adapt.methods.auto import graph
from adapt.methods.auto.graph import Graph, nearest, products
from adapt.methods.auto.novelty import low_cut
from adapt.methods.auto.prior import left_out_cosines
from adapt.methods.auto.regression import NOISE, KernelRidge, kernel, stacked
from adapt.methods.auto.space import whitener
from adapt.openset.decoys import cautious_cut, decoy_cut, mixture_cut


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_neighbours_found_in_blocks_are_those_of_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(graph, "BLOCK", 7)
    points = normalize(normal(30, 5), dim=1)
    assert torch.equal(nearest(points, 3)[1], (points @ points.T).fill_diagonal_(-1).topk(3).indices)


def test_propagation_keeps_a_constant_and_stays_within_a_cluster():
    links = Graph(torch.eye(2).repeat_interleave(4, dim=0), strength=1)
    torch.testing.assert_close(links.propagate(torch.ones(8, 1)), torch.ones(8, 1))
    spread = links.propagate(torch.eye(8)[:, :1])[:, 0]
    assert spread[0] > spread[1] > 0 and not spread[4:].any()


def test_whitening_makes_the_shrunk_covariance_the_identity():
    rows = normal(50, 4) * torch.tensor([1, 2, 3, 4]) / 20
    white = whitener(rows.T @ rows)
    torch.testing.assert_close(white.T @ (torch.eye(4) + 4 * rows.T @ rows) @ white, torch.eye(4))


def test_leave_one_out_is_a_fit_without_that_answer():
    points, targets = normalize(normal(9, 4), dim=1), normal(9, 3, seed=1)
    others = torch.linalg.solve(kernel(points[1:], points[1:]) + NOISE * torch.eye(8), targets[1:])
    _, left_out = KernelRidge(kernel(points, points)).fit(targets)
    torch.testing.assert_close(left_out[:1], kernel(points[:1], points[1:]) @ others, atol=1e-4, rtol=0)


@pytest.mark.parametrize("defaults", [(1.0, 1.0, 1.0), (0.05, 8.0, 8.0)])
def test_stacking_finds_the_weights_that_made_the_labels_and_keeps_its_defaults_with_none(defaults):
    scores, true, defaults = normal(4000, 5, 3), torch.tensor([3.0, 1.0, 0.0]), torch.tensor(defaults)
    labels = (scores @ true).softmax(dim=1).multinomial(1, generator=torch.Generator().manual_seed(0))[:, 0]
    torch.testing.assert_close(stacked(scores, labels, defaults), true, atol=0.2, rtol=0)
    assert torch.equal(stacked(scores[:0], labels[:0], defaults), defaults)


def test_a_point_is_left_out_of_its_prototypes():
    points, shares = normalize(normal(9, 4), dim=1), normal(9, 3, seed=1).softmax(dim=1)
    expected = normalize(shares[1:].T @ points[1:], dim=1) @ points[0]
    torch.testing.assert_close(left_out_cosines(points, shares.T @ points, shares)[0], expected)


@pytest.mark.parametrize("unknowns", [0, 50, 450])
def test_the_mixture_cuts_below_the_known_scores_at_any_share_of_unknowns(unknowns):
    scores = 0.08 * normal(500) + torch.where(torch.arange(500) < unknowns, 0.1, 0.7)
    cut = mixture_cut(scores, 0.1 + 0.08 * normal(500, seed=1), torch.tensor(0.6))
    assert abs(int((scores < cut).sum()) - unknowns) <= 5


def test_a_few_unknowns_that_score_well_above_the_decoys_are_still_cut_off():
    scores = torch.where(torch.arange(500) < 50, 0.4, 0.8) + 0.04 * normal(500)
    cut, _ = decoy_cut(torch.stack([scores, 0.05 + 0.05 * normal(500, seed=1)], dim=1))
    assert 45 <= (scores < cut).sum() <= 52


@pytest.mark.parametrize(("unknowns", "fewest", "most"), [(0, 0, 5), (250, 170, 250)])
def test_the_cautious_cut_spares_a_slope_but_not_many_scores_among_the_decoys(unknowns, fewest, most):
    scores = torch.cat([0.06 + 0.01 * normal(unknowns), torch.linspace(0.1, 0.7, 500 - unknowns)])
    similarities = torch.stack([scores, (0.05 + 0.05 * normal(500, seed=1)).minimum(scores)], dim=1)
    assert fewest <= (scores < cautious_cut(similarities, 0.3)).sum() <= most


def test_little_is_cut_off_where_a_wrong_class_scores_almost_as_high_as_the_right_one():
    scores = 0.6 + 0.12 * normal(500)
    cut, _ = decoy_cut(torch.stack([scores, scores - 0.05 * normal(500, seed=1).abs()], dim=1))
    assert (scores < cut).float().mean() < 0.01


@pytest.mark.parametrize(("count", "lowest", "highest"), [(200, 0.012, 0.018), (20, 0, 0.015)])
def test_a_new_draw_falls_below_the_low_cut_as_often_as_asked_or_less_with_few_draws(count, lowest, highest):
    cuts = torch.tensor([low_cut(values, 0.015) for values in normal(500, count)])
    assert lowest < torch.special.ndtr(cuts).mean() < highest


def test_a_large_product_is_the_plain_one():
    points = torch.randn(2100, 16, generator=torch.Generator().manual_seed(0))[:, ::2]
    assert torch.allclose(products(points[:600], points), points[:600] @ points.T, atol=1e-5)

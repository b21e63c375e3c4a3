"""The formulas of the default method, each against a plain calculation."""

import pytest
import torch
from torch.nn.functional import normalize

from adapt.methods.auto import formulas, graph
from adapt.methods.auto.formulas import Regression, prototype_cosines
from adapt.methods.auto.graph import Graph, nearest
from adapt.methods.auto.likeness import Likeness, mixture_cut
from adapt.methods.auto.novelty import low_cut
from adapt.methods.auto.space import whitener


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_neighbours_found_in_blocks_are_those_of_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(graph, "BLOCK", 7)
    points = normalize(normal(30, 5), dim=1)
    assert torch.equal(nearest(points, 3)[1], (points @ points.T).fill_diagonal_(-1).topk(3).indices)


def test_spreading_keeps_a_constant_and_stays_within_a_cluster():
    links = Graph(torch.eye(2).repeat_interleave(4, dim=0), reach=0.6)
    torch.testing.assert_close(links.spread(torch.ones(8, 1)), torch.ones(8, 1))
    spread = links.spread(torch.eye(8)[:, :1])[:, 0]
    assert spread[0] > spread[1] > 0 and not spread[4:].any()


def test_full_whitening_makes_the_scatter_the_identity():
    rows = normal(50, 4) * torch.tensor([1, 2, 3, 4])
    white = rows @ whitener(rows.T @ rows, 1.0)
    torch.testing.assert_close(white.T @ white, torch.eye(4), atol=1e-5, rtol=0)


def test_one_answer_moves_each_point_by_its_kernel():
    regression = Regression(torch.eye(2), torch.tensor([0]), torch.ones(1, 1), bandwidth=0.5, noise=0.25)
    expected = 0.5 + 0.5 / 1.25 * torch.tensor([[0.0], [-2.0]]).exp()
    torch.testing.assert_close(regression.corrected(torch.full((2, 1), 0.5)), expected)


@pytest.mark.parametrize(("prior", "trust"), [(1.0, 1.0), (-1.0, 0.0), (2.0, 3 / 5), (0.5, 1.0)])
def test_trust_is_the_scale_of_the_prior_that_fits_the_answers(prior, trust):
    regression = Regression(torch.eye(1), torch.tensor([0]), torch.ones(1, 1), bandwidth=1, noise=0)
    assert regression.trust(torch.tensor([[prior]])) == pytest.approx(trust)


def test_a_point_is_left_out_of_its_prototypes(monkeypatch):
    monkeypatch.setattr(formulas, "CLASS_WHITENING", 0.0)
    points, shares = normalize(normal(9, 4), dim=1), normal(9, 3, seed=1).softmax(dim=1)
    others = shares[1:].T @ points[1:]
    expected = others @ points[0] / (others.square().sum(dim=1) + 0.25).sqrt()
    torch.testing.assert_close(prototype_cosines(points, shares)[0], expected)


@pytest.mark.parametrize("unknowns", [0, 50, 450])
def test_the_mixture_cuts_below_the_known_scores_at_any_share_of_unknowns(unknowns):
    scores = 0.08 * normal(500) + torch.where(torch.arange(500) < unknowns, 0.1, 0.7)
    cut = mixture_cut(scores, 0.1 + 0.08 * normal(500, seed=1), torch.tensor(0.6))
    assert abs(int((scores < cut).sum()) - unknowns) <= 5


def test_answers_lower_the_cut_and_never_raise_it():
    likeness = Likeness(torch.tensor([0.3] * 20 + [0.7] * 20), torch.tensor(0.5), torch.tensor(1.0))
    assert likeness.answered(torch.arange(20), torch.zeros(20, dtype=bool)).cut < 0.3
    assert likeness.answered(torch.arange(20, 40), torch.ones(20, dtype=bool)).cut == 0.5


@pytest.mark.parametrize(("count", "lowest", "highest"), [(200, 0.012, 0.018), (20, 0, 0.015)])
def test_a_new_draw_falls_below_the_low_cut_as_often_as_asked_or_less_with_few_draws(count, lowest, highest):
    cuts = torch.tensor([low_cut(values, 0.015) for values in normal(500, count)])
    assert lowest < torch.special.ndtr(cuts).mean() < highest


def test_known_answers_well_above_the_cut_leave_it_alone():
    likeness = Likeness(torch.full((30,), 0.72), torch.tensor(0.5), torch.tensor(1.0))
    assert likeness.answered(torch.arange(30), torch.zeros(30, dtype=bool)).cut == 0.5

"""Which of the pool's images look unknown, before any answer has said so."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.distributions import Normal
from torch.nn.functional import normalize

from adapt.methods.auto.formulas import ramp
from adapt.methods.auto.graph import Graph

CORE_TEMPERATURE = 0.04
CORE_SHARE = 0.7
ABSENT, PRESENT = 0.4, 0.55
"""A core's cosine to its class's direction, as a share of the best class's."""
DECOY_WEIGHT = 0.2
MIXTURE_STEPS = 10
WRONG_ANSWERS = 0.05
# These are in spans.
LOWEST_CUT, HIGHEST_CUT = 0.2, 0.5
SOFTNESS = 0.2
CUT_DEVIATION = 0.25


class Likeness(NamedTuple):
    """How like its best class each point is, and the cut below which it looks unknown."""

    scores: Tensor
    cut: Tensor
    span: Tensor
    """From the usual likeness to a wrong class up to the likeness of a class's core."""

    @classmethod
    def of(cls, points: Tensor, graph: Graph, directions: Tensor, shares: Tensor) -> Self:
        """Each class's direction moves towards its core: the points most like it, by their `shares` in it.

        A class that the pool lacks has a core too, of unknown points. It matches badly, and is not followed.
        """
        core = (graph.spread(points @ directions.T) / CORE_TEMPERATURE + (shares + 1e-9).log()).softmax(dim=0)
        centres = normalize(core.T @ points, dim=1)
        match = (centres * directions).sum(dim=1)
        present = ramp(match / match.max().clamp_min(1e-3), ABSENT, PRESENT)
        # A class with no direction is there if answers have given it members.
        present = present.where(directions.any(dim=1), shares.sum(dim=0) > 0.5)
        moved = directions.lerp(centres, CORE_SHARE * present.unsqueeze(1))
        cosines = points @ normalize(moved, dim=1).T
        scores, decoys = graph.spread(cosines).topk(2, dim=1).values.T
        base = decoys.median()
        span = ((core * cosines).sum(dim=0) @ normalize(present, p=1, dim=0) - base).clamp_min(1e-3)
        lowest, highest = base + LOWEST_CUT * span, base + HIGHEST_CUT * span
        return cls(scores, mixture_cut(scores, decoys, highest).clamp(lowest, highest), span)

    def unknown_probability(self) -> Tensor:
        """σ((cut − score) / (SOFTNESS·span)): the probability of "unknown"."""
        return ((self.cut - self.scores) / (SOFTNESS * self.span)).sigmoid()

    def answered(self, rows: Tensor, unknown: Tensor) -> Self:
        """With the likeliest cut, given which `rows` are `unknown` and a normal prior around this one.

        It can only fall: a pool full of unknowns would otherwise raise it above the few known images.
        It stops just below the lowest known answer, since answers say nothing of scores that none has.
        """
        shifts = torch.linspace(-1, 0, 51, device=rows.device)
        tried = self._replace(scores=self.scores[rows], cut=self.cut + self.span * shifts.unsqueeze(1))
        said_unknown = WRONG_ANSWERS + (1 - 2 * WRONG_ANSWERS) * tried.unknown_probability()
        likelihood = torch.where(unknown, said_unknown, 1 - said_unknown).log().sum(dim=1)
        likeliest = tried.cut[(likelihood - (shifts / CUT_DEVIATION) ** 2 / 2).argmax(), 0]
        floor = torch.cat([tried.scores[~unknown] - SOFTNESS * self.span, self.cut.unsqueeze(0)]).min()
        return self._replace(cut=likeliest.maximum(floor))


def mixture_cut(scores: Tensor, decoys: Tensor, start: Tensor) -> Tensor:
    """The score at which "known" and "unknown" are equally likely, by EM on two normal distributions.

    A known point's likeness to its second-best class, its decoy, shows how an unknown point would score.
    The decoys hold the lower distribution in place, so a pool with no unknowns is not split down the middle.
    """
    known = (scores > start).float()
    for _ in range(MIXTURE_STEPS):
        low = _normal(torch.cat([scores, decoys]), torch.cat([1 - known, DECOY_WEIGHT * known]))
        high, odds = _normal(scores, known), known.mean().logit(1e-3)
        # Past the two means, the wider distribution would win again.
        between = scores.clamp(low.mean, high.mean)
        known = (high.log_prob(between) - low.log_prob(between) + odds).sigmoid()
    grid = low.mean.lerp(high.mean, torch.linspace(0, 1, 100, device=scores.device))
    # That unknowns are the majority does not count against an image.
    below = (high.log_prob(grid) + odds.clamp_min(0) < low.log_prob(grid)).sum()
    return grid[below.clamp_max(len(grid) - 1)]


def _normal(values: Tensor, weights: Tensor) -> Normal:
    weights = normalize(weights + 1e-6, p=1, dim=0)
    mean = weights @ values
    return Normal(mean, (weights @ (values - mean).square() + 1e-4).sqrt())

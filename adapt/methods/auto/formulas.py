"""How answers correct a belief, and how a belief improves itself. Points are unit vectors."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from adapt.methods.auto.space import whitener

CLASS_WHITENING = 0.3
TUNED_CLASSES = 31


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """0 up to `start`, 1 from `end`, and linear between them."""
    return ((values - start) / (end - start)).clamp(0, 1)


def temperature_scale(classes: int) -> float:
    """g = max(1, ln K / ln 31). The lead that a logit needs over K − 1 others grows as ln K.

    Temperatures are divided by g. Sharpness is multiplied by g², since beliefs also thin out over classes.
    """
    return max(1, math.log(classes) / math.log(TUNED_CLASSES))


class Regression:
    """Gaussian-process regression on the answers Y for the rows L, around a prior belief F.

    The kernel is K(x, y) = exp((cos(x, y) − 1) / bandwidth), and A = K_LL + noise·I.
    """

    def __init__(self, points: Tensor, rows: Tensor, answers: Tensor, bandwidth: float, noise: float) -> None:
        self._rows, self._answers = rows, answers
        self._kernel = ((points @ points[rows].T - 1) / bandwidth).exp()
        self._factor = torch.linalg.cholesky(
            self._kernel[rows] + noise * torch.eye(len(rows), device=rows.device)
        )

    def trust(self, prior: Tensor) -> float:
        """t = (tr F_Lᵀ A⁻¹ Y + 1) / (tr F_Lᵀ A⁻¹ F_L + 1), within [0, 1].

        It is the likeliest scale of the prior, given the answers, and 1 with none.
        """
        solved = torch.cholesky_solve(prior[self._rows], self._factor)
        ratio = ((solved * self._answers).sum() + 1) / ((solved * prior[self._rows]).sum() + 1)
        return float(ratio.clamp(0, 1))

    def corrected(self, prior: Tensor) -> Tensor:
        """F + K_·L A⁻¹ (Y − F_L)."""
        return prior + self._kernel @ torch.cholesky_solve(self._answers - prior[self._rows], self._factor)


def prototype_cosines(points: Tensor, shares: Tensor) -> Tensor:
    """cos(z_i, Σ_{j≠i} p_jc·z_j) for the shares p, after whitening by the scatter within classes.

    A point is left out of the prototypes, so that a wrong guess cannot confirm itself.
    """
    sums, sizes = shares.T @ points, shares.sum(dim=0).unsqueeze(1) + 1e-3
    scatter = (points.T * shares.sum(dim=1)) @ points - sums.T @ (sums / sizes)
    points = normalize(points @ whitener(scatter / sizes.sum(), CLASS_WHITENING), dim=1)
    sums = shares.T @ points
    products = points @ sums.T
    squared_lengths = sums.square().sum(dim=1) - 2 * shares * products + shares.square()
    # The floor keeps a class with hardly any members from claiming points.
    return (products - shares) / (squared_lengths.clamp_min(0) + 0.25).sqrt()

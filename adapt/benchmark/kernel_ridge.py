"""A reference model: kernel ridge regression on the source, corrected by a Gaussian process on the answers.

It averages 24 candidates, each weighted by how well it predicts the answers when they are left out in turn.
"""

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

SHRINKAGE = 0.1
RIDGE = 0.3
WIDTHS = (0.5, 2)
NOISES = (0.03, 0.3)
PRIOR_WEIGHTS = (0, 0.5, 1)
SHARPNESSES = [2 ** (step / 2) for step in range(17)]
DEFAULT_SHARPNESS = 16
"""The softmax's inverse temperature before there is an answer."""
LIKELIHOOD_POWER = 20


def kernel_ridge(
    source: Tensor, source_labels: Tensor, pool: Tensor, rows: Tensor, labels: Tensor
) -> Callable[[Tensor], Tensor]:
    """From unit-length features to class probabilities. `labels` are the answers for the pool's `rows`."""
    indices = torch.cat([source_labels, labels]).unique(return_inverse=True)[1]
    source_targets, targets = one_hot(indices).double().split([len(source), len(rows)])
    source, centre = _centred(source, source.mean(dim=0)), pool.mean(dim=0)
    pool = _centred(pool, centre)
    spaces = torch.eye(pool.shape[1]).to(pool), _whitening(pool)
    experts = [
        _Expert(space, width, source, source_targets, pool[rows], targets)
        for space, width in product(spaces, WIDTHS)
    ]
    weights = (LIKELIHOOD_POWER * torch.cat([expert.likelihoods for expert in experts])).softmax(dim=0)

    def predict(features: Tensor) -> Tensor:
        candidates = torch.cat([expert.probabilities(_centred(features, centre)) for expert in experts])
        return torch.tensordot(weights, candidates, 1)

    return predict


class _Expert:
    """The candidates that share a space and a kernel width."""

    def __init__(
        self,
        space: Tensor,
        width: float,
        source: Tensor,
        source_targets: Tensor,
        seen: Tensor,
        targets: Tensor,
    ) -> None:
        self._space, self._width = space, width
        self._source, self._seen = normalize(source @ space), normalize(seen @ space)
        self._prior = torch.linalg.solve(self._gram(self._source, RIDGE), source_targets)
        prior = self._kernel(self._seen, self._source) @ self._prior
        self._candidates, likelihoods = [], []
        for noise in NOISES:
            inverse = torch.linalg.inv(self._gram(self._seen, noise))
            for weight in PRIOR_WEIGHTS if len(seen) else (1,):
                dual = inverse @ (targets - weight * prior)
                # Rasmussen and Williams (2006), eq. 5.12.
                left_out = targets - dual / inverse.diagonal().unsqueeze(1)
                likelihood, sharpness = _best_sharpness(left_out, targets)
                self._candidates.append((weight, dual, sharpness))
                likelihoods.append(likelihood)
        self.likelihoods = targets.new_tensor(likelihoods)

    def probabilities(self, features: Tensor) -> Tensor:
        """Candidates × rows × classes."""
        points = normalize(features @ self._space)
        prior, kernel = self._kernel(points, self._source) @ self._prior, self._kernel(points, self._seen)
        logits = [
            sharpness * (weight * prior + kernel @ dual) for weight, dual, sharpness in self._candidates
        ]
        return torch.stack(logits).softmax(dim=2)

    def _kernel(self, rows: Tensor, columns: Tensor) -> Tensor:
        """exp((cos − 1) / width)."""
        return ((rows @ columns.T - 1) / self._width).exp()

    def _gram(self, points: Tensor, noise: float) -> Tensor:
        return self._kernel(points, points) + noise * torch.eye(len(points)).to(points)


def _best_sharpness(scores: Tensor, targets: Tensor) -> tuple[float, float]:
    """The highest mean log-likelihood of softmax(sharpness · scores), and that sharpness."""
    if not len(scores):
        return 0, DEFAULT_SHARPNESS
    return max(
        (float(((sharpness * scores).log_softmax(dim=1) * targets).sum()) / len(scores), sharpness)
        for sharpness in SHARPNESSES
    )


def whitened(pool: Tensor) -> Tensor:
    """The pool's unit-length features in the second space."""
    centred = _centred(pool, pool.mean(dim=0))
    return normalize(centred @ _whitening(centred))


def _centred(features: Tensor, mean: Tensor) -> Tensor:
    return normalize(features - mean)


def _whitening(features: Tensor) -> Tensor:
    variances, directions = torch.linalg.eigh(features.T.cov())
    return directions / ((1 - SHRINKAGE) * variances + SHRINKAGE * variances.mean()).sqrt()

"""SDM's margin loss and query score. z is N×K logits, p = softmax(z), and e_c is a one-hot row."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

GRADIENT_WEIGHT = 0.01


@dataclass(frozen=True)
class MarginLoss:
    """L = CE(z, y) + (1/K) Σ_i a_i h_i(s) − μ s_y, with s = z / ‖z‖. The defaults are the released recipe.

    `printed` gives the paper's eqs. 1 and 7 instead: L = Σ_i a_i h_i(z) − μ z_y.
    """

    margin: float = 1.0
    dynamic: bool = False
    """Whether a_i is h_i / m, held constant in the gradient, or 1."""
    max_logit: bool = True
    """μ."""
    printed: bool = False

    def __call__(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Each row's loss. `classes` is N×K, one-hot."""
        scores = logits if self.printed else normalize(logits, dim=1)
        hinges = self.hinges(scores, classes)
        loss = (self.weights(hinges) * hinges - self.max_logit * classes * scores).sum(dim=1)
        return loss if self.printed else loss + cross_entropy(logits, classes)

    def hinges(self, scores: Tensor, classes: Tensor) -> Tensor:
        """h_i(u) = max(0, m − u_y + u_i) for i ≠ y, and h_y = 0 (eq. 1)."""
        return (self.margin - _sum(scores * classes) + scores).relu() * (1 - classes)

    def weights(self, hinges: Tensor) -> Tensor:
        """t_i, the factor on each hinge that is active, the 1/K included; 0 on the others."""
        factors = hinges.detach() / self.margin if self.dynamic else (hinges > 0).to(hinges.dtype)
        return factors if self.printed else factors / int(hinges.shape[1])

    def gradient(self, logits: Tensor, classes: Tensor) -> Tensor:
        """∇_z L = (p − e_y) + (v − s (s · v)) / ‖z‖, with v = t − (Σ_i t_i + μ) e_y. Just v if `printed`."""
        scores = logits if self.printed else normalize(logits, dim=1)
        score_term = (
            _zero_sum(self.weights(self.hinges(scores, classes)), classes) - float(self.max_logit) * classes
        )
        if self.printed:
            return score_term
        length = logits.norm(dim=1, keepdim=True).clamp_min(1e-12)
        return (
            _zero_sum(logits.softmax(dim=1), classes)
            + (score_term - scores * _sum(scores * score_term)) / length
        )


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """CE = −Σ_k y_k ln p_k, for each row."""
    return -(targets * logits.log_softmax(dim=1)).sum(dim=1)


def query_score(logits: Tensor, weight: Tensor, loss: MarginLoss, gradient_weight: float) -> Tensor:
    """Q̃ = Q + λ cos(ĝ, ∇_f Q) (eq. 8), with Q = 1 − (p₁ − p₂) (eq. 3), for logits z = W f + b."""
    first, second = _top_two(logits)
    margin = ((first - second) * logits.softmax(dim=1)).sum(dim=1)
    if not gradient_weight:
        return 1 - margin
    expected, own = expected_loss_gradient(logits, loss) @ weight, score_gradient(logits) @ weight
    cosine = (expected * own).sum(dim=1) / (expected.norm(dim=1) * own.norm(dim=1)).clamp_min(1e-8)
    return 1 - margin + gradient_weight * cosine


def score_gradient(logits: Tensor) -> Tensor:
    """∇_z Q = −p₁ e_c₁ + p₂ e_c₂ + (p₁ − p₂) p, where c₁ and c₂ are the two likeliest classes."""
    (first, second), p = _top_two(logits), logits.softmax(dim=1)
    return _zero_sum(p * (second + _sum((first - second) * p)), first)


def expected_loss_gradient(logits: Tensor, loss: MarginLoss) -> Tensor:
    """ĝ = p₁ ∇_z L(z, c₁) + p₂ ∇_z L(z, c₂) (eq. 9)."""
    p = logits.softmax(dim=1)
    first, second = (_sum(p * classes) * loss.gradient(logits, classes) for classes in _top_two(logits))
    return first + second


def _top_two(logits: Tensor) -> tuple[Tensor, Tensor]:
    """e_c₁ and e_c₂. Ties go to the lower class, in PyTorch and in ONNX alike."""
    classes = torch.arange(int(logits.shape[1]), device=logits.device)
    first = classes == logits.argmax(dim=1, keepdim=True)
    second = classes == logits.masked_fill(first, -torch.inf).argmax(dim=1, keepdim=True)
    return first.to(logits.dtype), second.to(logits.dtype)


def _zero_sum(rows: Tensor, classes: Tensor) -> Tensor:
    """`rows`, with the entry at each row's class set so that the row sums to 0.

    This gives p − e_c without computing p_c − 1, which is all rounding error for a confident prediction.
    """
    others = rows * (1 - classes)
    return others - _sum(others) * classes


def _sum(rows: Tensor) -> Tensor:
    return rows.sum(dim=1, keepdim=True)

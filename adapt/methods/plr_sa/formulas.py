"""PLR-SA's vote and losses. f is an encoder's output (N×E), z the logits (N×K), and p = softmax(z)."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize, one_hot


def class_means(values: Tensor, labels: Tensor, classes: int, weights: Tensor | None = None) -> Tensor:
    """K×E: the weighted mean of each class's rows. On the source's f, these are the centroids μ^s."""
    membership = one_hot(labels, classes).T.to(values.dtype)
    if weights is not None:
        membership = membership * weights
    return membership @ values / membership.sum(dim=1, keepdim=True)


@torch.no_grad()
def votes_agree(embedding: Tensor, predicted: Tensor, source_centroids: Tensor) -> Tensor:
    """N: whether the network's label is also argmax_k cos(f, μ_k^s) and argmin_k ‖f − μ_k^s‖."""
    by_angle = (embedding @ normalize(source_centroids, dim=1).T).argmax(dim=1)
    by_distance = torch.cdist(embedding, source_centroids).argmin(dim=1)
    return (predicted == by_angle) & (predicted == by_distance)


def target_centroids(
    labelled: Tensor, labels: Tensor, accepted: Tensor, pseudo_labels: Tensor, weight: float, classes: int
) -> Tensor:
    """μ_k^t = (Σ_{L_k} f + w Σ_{A_k} f) / (|L_k| + w |A_k|), with w placed as in STN.

    L_k are the labelled target rows of class k, and A_k the rows that the vote accepted for it.
    """
    weights = torch.cat([labelled.new_ones(len(labelled)), accepted.new_full((len(accepted),), weight)])
    return class_means(torch.cat([labelled, accepted]), torch.cat([labels, pseudo_labels]), classes, weights)


def conditional_loss(source_centroids: Tensor, target_centroids: Tensor) -> Tensor:
    """L_cd = Σ_k ‖μ_k^s − μ_k^t‖² (eq. 8; the square is SSAN's)."""
    return (source_centroids - target_centroids).square().sum()


def soft_labels(source_logits: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """K×K: t_k = the mean over source class k of softmax(z / T)."""
    return class_means((source_logits / temperature).softmax(dim=1), labels, source_logits.shape[1])


def soft_loss(logits: Tensor, labels: Tensor, teacher: Tensor) -> Tensor:
    """L_soft = Σ_k mean_{L_k} [−Σ_c t_kc ln p_c] (reconstructed from SSAN; p has no temperature)."""
    return -(teacher * class_means(logits.log_softmax(dim=1), labels, len(teacher))).sum()


def implicit_semantic_loss(logits: Tensor, labels: Tensor, teacher: Tensor, soft_weight: float) -> Tensor:
    """L_isa = (1 − a) L_hard + a L_soft, where L_hard is the cross-entropy on L (SSAN's form)."""
    return (1 - soft_weight) * cross_entropy(logits, labels) + soft_weight * soft_loss(
        logits, labels, teacher
    )


def source_lags(source_logits: Tensor, source_labels: Tensor, logits: Tensor, labels: Tensor) -> bool:
    """The paper's switch: while accuracy on the source is below accuracy on L, L_isa is L_hard alone."""
    source_right = (source_logits.argmax(dim=1) == source_labels).sum()
    target_right = (logits.argmax(dim=1) == labels).sum()
    return bool(source_right * len(labels) < target_right * len(source_labels))


def domain_loss(source_scores: Tensor, target_scores: Tensor) -> Tensor:
    """L_D = mean over all rows of BCE(σ(score), 1 for source and 0 for target) (eq. 9; SSAN's form)."""
    is_source = torch.cat([torch.ones_like(source_scores), torch.zeros_like(target_scores)])
    return binary_cross_entropy_with_logits(torch.cat([source_scores, target_scores]), is_source)

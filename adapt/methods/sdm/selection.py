"""SDM's selection (Xie et al., CVPR 2022), for any classifier."""

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor

from adapt.methods.sdm.classifier import SdmClassifier
from adapt.methods.sdm.formulas import GRADIENT_WEIGHT, MarginLoss, query_score
from adapt.query.base import Query


def distinctive_margin(query: Query, count: int) -> list[int]:
    """The largest Q̃. Another method's classifier is scored as SDM's released recipe would score it."""
    if isinstance(query.classifier, SdmClassifier):
        scores = query.evidence.query_score
    else:
        scores = query_score(*linear_view(query), MarginLoss(), GRADIENT_WEIGHT)
    return query.highest(scores.cpu().numpy(), count)


def linear_view(query: Query) -> tuple[Tensor, Tensor]:
    """The N×K logits and the K×E weights that Q̃ needs, from a classifier that shows neither.

    The logits are the centred log-probabilities. The weights are their least-squares fit to the embedding
    over the pool, which recovers a linear head and approximates any other.
    """
    logits = np.log(np.maximum(query.probabilities(), 1e-30), dtype=np.float64)
    logits -= logits.mean(axis=1, keepdims=True)
    embedding = query.embedding().astype(np.float64)
    ridge = Ridge(alpha=1e-8 * np.square(embedding).sum() + 1e-12).fit(embedding, logits)
    return torch.from_numpy(logits), torch.from_numpy(ridge.coef_)

"""Weights, votes and class centres that several losses are built from."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core import entropy


def certainty_weights(probabilities: Tensor) -> Tensor:
    """`1 + exp(-entropy)` for each row, scaled to mean 1 and detached."""
    weights = 1 + torch.exp(-entropy(probabilities.detach(), 1e-5))
    return weights / weights.mean()


def log_complement(logits: Tensor, classes: Tensor) -> Tensor:
    """`log(1 - softmax(logits)[class])` for each row, finite also when the softmax saturates."""
    others = logits.scatter(1, classes[:, None], -math.inf)
    return others.logsumexp(1) - logits.logsumexp(1)


def mean_vote(logits: Tensor) -> Tensor:
    """From `(heads, n, classes)` logits, `(n, classes)` logits whose softmax is the heads' mean softmax."""
    return logits.log_softmax(-1).logsumexp(0) - math.log(len(logits))


def weighted_cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """The mean over all rows of `weight * CE`, for `(n, classes)` or `(heads, n, classes)` logits.

    With a mask for weights this is the loss on confident pseudo-labels: 0, not NaN, when there are none.
    """
    chosen = logits.log_softmax(-1).gather(-1, labels.expand(logits.shape[:-1])[..., None])[..., 0]
    return -(weights * chosen).mean()


def class_means(features: Tensor, labels: Tensor, fallback: Tensor) -> Tensor:
    """Each class's mean row. A class with no rows keeps its row of the `(classes, d)` fallback."""
    members = features.new_zeros(len(labels), len(fallback)).scatter_(1, labels[:, None], 1)
    counts = members.sum(0)[:, None]
    return torch.where(counts > 0, members.T @ features / counts.clamp_min(1), fallback)


def refine_centres(features: Tensor, centres: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """Rounds of k-means by cosine that start from class centres, so that cluster `k` stays class `k`.

    Returns the centres, of length 1, and each row's nearest.
    """
    features, centres = F.normalize(features), F.normalize(centres)
    for _ in range(rounds):
        centres = F.normalize(class_means(features, (features @ centres.T).argmax(1), centres))
    return centres, (features @ centres.T).argmax(1)

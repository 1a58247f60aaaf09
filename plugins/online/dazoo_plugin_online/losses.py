"""Losses that more than one online method uses."""

from torch import Tensor


def symmetric_cross_entropy(logits: Tensor, others: Tensor) -> Tensor:
    """For each row of two `(n, classes)` logits, the mean of the two cross-entropies between their softmaxes."""
    first, second = logits.log_softmax(1), others.log_softmax(1)
    return -(first.exp() * second + second.exp() * first).sum(1) / 2

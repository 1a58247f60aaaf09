"""Schedules and quantities that several losses are built from."""

import math

import torch
from torch import Tensor


def ramp(progress: float, steepness: float = 10.0) -> float:
    """`2 / (1 + exp(-steepness * progress)) - 1`: rises from 0 towards 1 over a run.

    Args:
        progress: The share of the run that is done, such as `ctx.progress`.
        steepness: How fast it rises.

    Example:
        >>> ramp(0), round(ramp(0.5), 3)
        (0.0, 0.987)
    """
    return math.tanh(steepness * progress / 2)


def entropy(probabilities: Tensor, epsilon: float = 0.0) -> Tensor:
    """The entropy of each row, in nats.

    Args:
        probabilities: `(n, classes)`, each row summing to 1.
        epsilon: Added inside the logarithm, as some papers have it.

    Example:
        >>> entropy(torch.tensor([[0.5, 0.5], [0.9, 0.1]]))
        tensor([0.6931, 0.3251])
    """
    floor = torch.finfo(probabilities.dtype).tiny
    return -(probabilities * (probabilities + epsilon).clamp_min(floor).log()).sum(-1)


def information(probabilities: Tensor) -> Tensor:
    """The entropy of the mean row less the mean entropy: high for confident, diverse predictions.

    Args:
        probabilities: `(n, classes)`, each row summing to 1.

    Example:
        >>> information(torch.eye(2))
        tensor(0.6931)
    """
    return entropy(probabilities.mean(0)) - entropy(probabilities).mean()

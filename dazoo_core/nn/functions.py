"""Schedules and quantities that several losses are built from."""

import math

import torch
from torch import Tensor


def ramp(progress: float, steepness: float = 10.0) -> float:
    """`2 / (1 + exp(-steepness * progress)) - 1`: rises from 0 towards 1 over a run."""
    return math.tanh(steepness * progress / 2)


def entropy(probabilities: Tensor, epsilon: float = 0.0) -> Tensor:
    """The entropy of each row, in nats. `epsilon` goes inside the logarithm, as some papers have it."""
    floor = torch.finfo(probabilities.dtype).tiny
    return -(probabilities * (probabilities + epsilon).clamp_min(floor).log()).sum(-1)


def information(probabilities: Tensor) -> Tensor:
    """The entropy of the mean row less the mean entropy: high for confident, diverse predictions."""
    return entropy(probabilities.mean(0)) - entropy(probabilities).mean()

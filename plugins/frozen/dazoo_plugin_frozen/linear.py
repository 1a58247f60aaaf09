"""Closed-form linear classifiers, with exact leave-one-out scores."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

TINY = 1e-9
_SHRINKAGE = 0.3
_FLOOR = 1e-3


@dataclass(frozen=True)
class Affine:
    """`rows @ weight + bias`."""

    weight: Tensor
    bias: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, rows, self.weight)

    def then(self, other: "Affine") -> "Affine":
        """This map, and the other after it, as one."""
        return Affine(self.weight @ other.weight, self.bias @ other.weight + other.bias)


class Ridge:
    """Weighted ridge regression from `(n, width)` rows to `(n, classes)` labels, one-hot or soft.

    The penalty is a multiple of the rows' mean variance, so that one value suits every backbone.
    """

    def __init__(self, rows: Tensor, labels: Tensor, weights: Tensor, penalty: float) -> None:
        self._rows, self._labels, self._weights = rows, labels, weights / weights.sum()
        self._mean, prior = self._weights @ rows, self._weights @ labels
        weighted = (rows - self._mean) * self._weights[:, None]
        self._inverse = shrunk_factor(weighted.T @ (rows - self._mean), penalty).cholesky_inverse()
        weight = self._inverse @ (weighted.T @ labels)
        self.scores = Affine(weight, prior - self._mean @ weight)

    def left_out(self, start: int = 0) -> Tensor:
        """The scores of the fitted rows from `start` on, each as if it had not been fitted: `(s - h y) / (1 - h)`."""
        rows = self._rows[start:]
        centred = rows - self._mean
        leverage = self._weights[start:] * (1 + ((centred @ self._inverse) * centred).sum(1))
        leverage = leverage.clamp(max=1 - _FLOOR)[:, None]
        return (self.scores(rows) - leverage * self._labels[start:]) / (1 - leverage)

    def logits(self) -> Affine:
        """A calibrated classifier of rows."""
        return self.scores.then(self.calibration)

    @cached_property
    def calibration(self) -> Affine:
        """From scores to logits: linear discriminant analysis of the leave-one-out scores.

        Ridge scores alone let look-alike classes mask each other. The temperature is the one of least loss.
        """
        scores, labels, weights = self.left_out(), self._labels, self._weights
        means = class_means(scores, labels * weights[:, None])
        within = scores - labels @ means
        weight = torch.cholesky_solve(means.T, shrunk_factor((within * weights[:, None]).T @ within, _SHRINKAGE))
        bias = -(means.T * weight).sum(0) / 2
        logits, sharpness = Affine(weight, bias)(scores), 2 ** torch.arange(-9, 1.25, 0.5, dtype=scores.dtype)
        # The floor bounds what one wrong label costs; the slope prefers the softest of equally good values.
        losses = [_FLOOR * s - weights @ (labels * ((s * logits).softmax(1) + _FLOOR).log()).sum(1) for s in sharpness]
        best = sharpness[torch.stack(losses).argmin()]
        return Affine(best * weight, best * bias)


def shrunk_factor(covariance: Tensor, share: float) -> Tensor:
    """The Cholesky factor of a covariance with that share of its mean variance added to the diagonal."""
    covariance.diagonal().add_(share * covariance.diagonal().mean() + TINY)
    return torch.linalg.cholesky(covariance)


def one_hot(labels: Tensor, classes: int, like: Tensor) -> Tensor:
    """`(n, classes)` rows of the type of `like`."""
    return like.new_zeros(len(labels), classes).scatter_(1, labels[:, None], 1)


def class_means(rows: Tensor, members: Tensor) -> Tensor:
    """`(classes, width)` means, given each row's `(n, classes)` weights. Zero for a class without rows."""
    return members.T @ rows / members.sum(0).clamp(min=TINY)[:, None]


def centred(rows: Tensor, centre: Tensor) -> Tensor:
    """The rows' directions from a centre."""
    return F.normalize(rows - centre, dim=1)


def ranks(groups: Tensor, merit: Tensor) -> Tensor:
    """Each row's place in its group, from 0 for the highest merit."""
    order = merit.argsort(descending=True, stable=True)
    order = order[groups[order].argsort(stable=True)]
    counts = groups.bincount()
    return (torch.arange(len(groups)) - (counts.cumsum(0) - counts)[groups[order]])[order.argsort()]

"""Closed-form linear classifiers, with exact leave-one-out scores."""

from dataclasses import dataclass

import torch
from torch import Tensor

TINY = 1e-9
_MOST_LEVERAGE = 0.999  # a row that alone decides its own score would divide by zero
_COPYING_PENALTY = 0.1  # low, so that the copy is close, but enough to keep the system well conditioned


@dataclass(frozen=True)
class Affine:
    """`rows @ weight + bias`."""

    weight: Tensor
    bias: Tensor

    @classmethod
    def about(cls, centre: Tensor, weight: Tensor) -> "Affine":
        """`(rows - centre) @ weight`."""
        return cls(weight, -centre @ weight)

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, rows, self.weight)

    def __add__(self, other: "Affine") -> "Affine":
        return Affine(self.weight + other.weight, self.bias + other.bias)

    def __mul__(self, factor: float | Tensor) -> "Affine":
        return Affine(self.weight * factor, self.bias * factor)

    def corrected(self, rows: Tensor, wanted: Tensor) -> "Affine":
        """The nearest map that gives about the `wanted` scores for these rows."""
        centre, errors = rows.mean(0), wanted - self(rows)
        fit = Ridge(Sums.of(rows - centre, errors - errors.mean(0), rows.new_ones(len(rows))), _COPYING_PENALTY)
        return self + Affine(fit.weight, errors.mean(0) - centre @ fit.weight)


@dataclass(frozen=True)
class Sums:
    """All that ridge regression needs of some centred, weighted rows and their labels."""

    squares: Tensor
    products: Tensor

    @classmethod
    def of(cls, rows: Tensor, labels: Tensor, weights: Tensor) -> "Sums":
        """From `(n, width)` rows, `(n, classes)` labels and `(n,)` weights."""
        weighted = rows.T * weights
        return cls(weighted @ rows, weighted @ labels)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.squares + other.squares, self.products + other.products)

    @property
    def variance(self) -> float:
        """The features' mean variance, times the sum of the weights."""
        return float(self.squares.diagonal().mean())


class Ridge:
    """Ridge regression without an intercept.

    Args:
        sums: The rows to fit.
        penalty: The penalty as a multiple of `variance`, so that one value suits every backbone.
        variance: By default, that of the rows.
    """

    def __init__(self, sums: Sums, penalty: float, variance: float | None = None) -> None:
        squares = sums.squares.clone()
        squares.diagonal().add_(penalty * (variance or sums.variance) + TINY)
        self._factor = torch.linalg.cholesky(squares)
        self.weight = torch.cholesky_solve(sums.products, self._factor)

    def left_out(self, rows: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """The scores of fitted rows, each as if it had not been fitted: `(score - h label) / (1 - h)`."""
        whitened = torch.linalg.solve_triangular(self._factor, rows.T, upper=False)
        leverage = (weights * whitened.square().sum(0)).clamp(max=_MOST_LEVERAGE)[:, None]
        return (rows @ self.weight - leverage * labels) / (1 - leverage)


def one_hot(labels: Tensor, classes: int, like: Tensor) -> Tensor:
    """`(n, classes)` rows of the type of `like`."""
    return like.new_zeros(len(labels), classes).scatter_(1, labels[:, None], 1)


def class_means(rows: Tensor, members: Tensor) -> Tensor:
    """`(classes, width)` means, given each row's `(n, classes)` weights. Zero for a class without rows."""
    return members.T @ rows / members.sum(0).clamp(min=TINY)[:, None]


def length(rows: Tensor) -> Tensor:
    """The root mean square of the rows' lengths. It is never zero, so that one can divide by it."""
    return rows.square().sum(1).mean().sqrt().clamp(min=TINY**0.5)


def spread(rows: Tensor) -> Tensor:
    """The `length` of the rows' differences from their mean."""
    return length(rows - rows.mean(0))


def ranks(groups: Tensor, merit: Tensor) -> Tensor:
    """Each row's place in its group, from 0 for the highest merit."""
    order = merit.argsort(descending=True, stable=True)
    order = order[groups[order].argsort(stable=True)]
    counts = groups.bincount()
    return (torch.arange(len(groups)) - (counts.cumsum(0) - counts)[groups[order]])[order.argsort()]

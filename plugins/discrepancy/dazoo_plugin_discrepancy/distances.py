"""Distances between batches of features, and between classifiers."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

BANDWIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0)


def mean_over_pairs(distance: Callable[[Tensor, Tensor], Tensor], items: Iterable[Tensor]) -> Tensor:
    """The mean distance over all unordered pairs of items."""
    return torch.stack([distance(*pair) for pair in itertools.combinations(items, 2)]).mean()


def squared_distances(rows: Tensor) -> Tensor:
    """The `(n, n)` squared Euclidean distances, from one matrix product and with a gradient at 0."""
    rows = rows - rows.mean(0)  # a large common offset would cancel badly below
    products = rows @ rows.T
    norms = products.diagonal()
    return (norms[:, None] + norms - 2 * products).clamp_min(0)


def gaussian_kernel(rows: Tensor, bandwidths: Sequence[float] = BANDWIDTHS) -> Tensor:
    """`sum_a exp(-|u - v|^2 / (2 a m))` for all pairs of rows, where `m` is the detached mean of `|u - v|^2`."""
    distances = squared_distances(rows)
    scaled = distances / distances.detach().mean().clamp_min(torch.finfo(rows.dtype).eps)
    return torch.stack([(scaled / (-2 * bandwidth)).exp() for bandwidth in bandwidths]).sum(0)


def mmd(kernel: Tensor, count: int) -> Tensor:
    """The unbiased estimate of the squared MMD between a kernel matrix's first `count` rows and the rest."""

    def within(block: Tensor) -> Tensor:
        return (block.sum() - block.trace()) / (block.numel() - len(block))

    return within(kernel[:count, :count]) + within(kernel[count:, count:]) - 2 * kernel[:count, count:].mean()


def linear_mmd(kernel: Tensor) -> Tensor:
    """The estimate between two equal halves that pairs each row with the next one only."""
    blocks = kernel.unflatten(0, (2, -1)).unflatten(2, (2, -1))
    means = blocks.roll(-1, 3).diagonal(dim1=1, dim2=3).mean(2)
    return 2 * means.trace() - means.sum()


def covariance_distance(one: Tensor, other: Tensor, means: bool = True) -> Tensor:
    """The mean squared difference of covariances plus that of means; without `means`, a quarter of the first."""
    covariances = (one.T.cov() - other.T.cov()).square().mean()
    return covariances + (one.mean(0) - other.mean(0)).square().mean() if means else covariances / 4


def moment_distance(domains: Sequence[Tensor]) -> Tensor:
    """The Euclidean distance between feature means, and between variances, averaged over both and all pairs."""
    moments = (torch.stack([features.mean(0), features.var(0)]) for features in domains)
    return mean_over_pairs(lambda one, other: (one - other).norm(dim=1).mean(), moments)


def disagreement(logits: Tensor) -> Tensor:
    """The mean absolute difference of probabilities over all pairs of heads, from `(heads, ..., classes)`."""
    return mean_over_pairs(lambda one, other: (one - other).abs().mean(), logits.softmax(-1))

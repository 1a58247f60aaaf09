"""What a linear model on frozen features can tell: labels (LogME) and domains (proxy A-distance)."""

import math

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

_ROUNDS, _TOLERANCE, _EPSILON = 11, 1e-3, 1e-5
_LEAST_PRECISION = 1e-30  # reached only by features that are all zero
_BLOCK = 4096
_MOST_SAMPLES, _ITERATIONS = 2000, 50


@torch.no_grad()
def logme(features: Tensor | ArrayLike, labels: Tensor | ArrayLike) -> float:
    """LogME (You et al., ICML 2021): a Bayesian linear model's log evidence for each sample. Higher is better.

    `features` are `(n, width)`. `labels` are `(n,)` class numbers, or `(n, k)` real values to regress on.
    The log-determinant has all `width` terms. The authors' code drops those of zero singular values, which
    favours wide backbones when there are fewer samples than features.
    """
    spectrum, projections, lengths = _decompose(torch.as_tensor(features), torch.as_tensor(labels))
    count, width = torch.as_tensor(features).shape
    alpha, beta, norm, residual = (torch.ones_like(lengths) for _ in range(4))
    settled = torch.zeros_like(lengths, dtype=torch.bool)
    for _ in range(_ROUNDS):
        ratio = alpha / beta
        inverse = 1 / (spectrum + ratio)
        freedom = (spectrum * inverse).sum(dim=0)
        norm = norm.where(settled, (projections * inverse**2).sum(dim=0))
        residual = residual.where(settled, (lengths - (projections * inverse).sum(dim=0) - ratio * norm).clamp(min=0))
        alpha = alpha.where(settled, (freedom / (norm + _EPSILON)).clamp(min=_LEAST_PRECISION))
        beta = beta.where(settled, (count - freedom) / (residual + _EPSILON))
        settled |= (alpha / beta - ratio).abs() <= _TOLERANCE * ratio
    determinant = (alpha + beta * spectrum).log().sum(dim=0) + (width - len(spectrum)) * alpha.log()
    evidence = width * alpha.log() + count * beta.log() - determinant - beta * residual - alpha * norm
    return (evidence.mean().item() / count - math.log(2 * math.pi)) / 2


def _decompose(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The squared singular values, the square of Fᵀy along each, and each column's ‖y‖², in float64."""
    if labels.ndim == 1:
        classes, labels = labels.unique(return_inverse=True)

    def columns(rows: Tensor) -> Tensor:
        return (functional.one_hot(rows, len(classes)) if rows.ndim == 1 else rows).double()

    if len(features) < features.shape[1]:
        wide, targets = features.double(), columns(labels)
        values, vectors = torch.linalg.eigh(wide @ wide.T)
        spectrum = values.clamp(min=0)[:, None]
        return spectrum, spectrum * (vectors.T @ targets) ** 2, (targets**2).sum(dim=0)
    gram = cross = lengths = torch.zeros((), dtype=torch.float64)
    for rows, their_labels in zip(features.split(_BLOCK), labels.split(_BLOCK), strict=True):
        block, targets = rows.double(), columns(their_labels)
        gram, cross, lengths = gram + block.T @ block, cross + block.T @ targets, lengths + (targets**2).sum(dim=0)
    values, vectors = torch.linalg.eigh(gram)
    return values.clamp(min=0)[:, None], (vectors.T @ cross) ** 2, lengths


def proxy_a_distance(one: Tensor | ArrayLike, other: Tensor | ArrayLike) -> float:
    """`2 (1 - 2 error)` of a logistic regression that tells two `(n, width)` sets apart: 0 if alike, 2 if apart.

    It takes equally many rows of each, at most 2,000, and measures the error on each half after fitting the other.
    With fewer than two rows in a set it is NaN.
    """
    sides = torch.as_tensor(one), torch.as_tensor(other)
    count = min(*map(len, sides), _MOST_SAMPLES)
    if count < 2:
        return math.nan
    drawn = [side[torch.randperm(len(side), generator=torch.Generator().manual_seed(0))[:count]] for side in sides]
    features = torch.cat(drawn).detach().cpu().float()
    features = features - features.mean(dim=0)
    features = features / features.square().mean().sqrt().clamp(min=torch.finfo(features.dtype).tiny)
    is_one, first_half = torch.arange(2 * count) < count, torch.arange(2 * count) % count % 2 == 0
    wrong = 0
    for fitted in (first_half, ~first_half):
        weight, bias = _logistic_regression(features[fitted], is_one[fitted].float())
        wrong += int(((features[~fitted] @ weight + bias > 0) != is_one[~fitted]).sum())
    return max(0.0, 2 * (1 - wrong / count))


def _logistic_regression(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    weight, bias = torch.zeros(features.shape[1], requires_grad=True), torch.zeros(1, requires_grad=True)
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        fit = functional.binary_cross_entropy_with_logits(features @ weight + bias, labels)
        value = fit + weight.square().sum() / (2 * len(labels))
        value.backward()
        return value

    optimizer.step(loss)
    return weight.detach(), bias.detach()

"""Deep Embedded Validation."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from dazoo_core import Metric, Outputs

_ROWS = 512
_WIDTH = 64
_PENALTY = 0.1
_NEWTON_STEPS = 5


class EmbeddedValidation(Metric):
    """DEV (You et al., ICML 2019): the importance-weighted cross-entropy on held-out source images, negated.

    The weights are the odds of a domain classifier on the features. The paper's is a two-layer network; this one is
    a penalised logistic regression on 64 random projections, and weighs only images that it was not fitted to.
    It is unreliable when the domains separate cleanly.
    """

    needs_validation = True

    def __call__(self, outputs: Outputs) -> float:
        assert outputs.validation is not None
        source, target = outputs.validation.sample(_ROWS), outputs.sample(_ROWS)
        if len(source.truth) < 2:
            return math.nan
        right = source.probabilities.gather(1, source.truth[:, None])[:, 0].double()
        losses = -right.clamp_min(torch.finfo(torch.float32).tiny).log()
        return -float(controlled_risk(importance_weights(source.features, target.features), losses))


def controlled_risk(weights: Tensor, losses: Tensor) -> Tensor:
    """`mean(w e) + eta (mean(w) - 1)`, where `eta = -cov(w e, w) / var(w)`, or 0 if the weights are all equal."""
    weighted = weights * losses
    (_, covariance), (_, variance) = torch.stack([weighted, weights]).cov()
    eta = -covariance / variance if variance > 1e-12 * weights.square().mean() else 0.0
    return weighted.mean() + eta * (weights.mean() - 1)


def importance_weights(source: Tensor, target: Tensor) -> Tensor:
    """The target's density over the source's, at each source row. Even rows are judged by odd ones, and back."""
    rows = torch.cat([source, target]).flatten(1).float()
    if rows.shape[1] > _WIDTH:
        rows = rows @ torch.randn(rows.shape[1], _WIDTH, generator=torch.Generator().manual_seed(0), dtype=rows.dtype)
    rows = rows.double()
    rows = F.pad((rows - rows.mean(0)) / rows.std(0).clamp_min(1e-6), (0, 1), value=1)
    source, target = rows.split([len(source), len(target)])
    weights = source.new_empty(len(source))
    for half in (0, 1):
        weights[half::2] = (source[half::2] @ _log_odds(source[1 - half :: 2], target)).exp()
    return weights


def _log_odds(source: Tensor, target: Tensor) -> Tensor:
    """The coefficients of a logistic regression in which both domains weigh the same, so its odds need no prior."""
    rows = torch.cat([source, target])
    is_target = (torch.arange(len(rows)) >= len(source)).to(rows.dtype)
    shares = is_target / len(target) + (1 - is_target) / len(source)
    penalty = _PENALTY * torch.eye(rows.shape[1], dtype=rows.dtype)
    penalty[-1, -1] = 1e-6  # the intercept is free
    coefficients = rows.new_zeros(rows.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = (rows @ coefficients).sigmoid()
        gradient = rows.T @ (shares * (chance - is_target)) + penalty @ coefficients
        coefficients -= torch.linalg.solve((rows.T * (shares * chance * (1 - chance))) @ rows + penalty, gradient)
    return coefficients

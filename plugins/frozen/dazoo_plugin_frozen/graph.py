"""The graph of images that are among each other's nearest neighbours. No n x n matrix is ever held."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_plugin_frozen.linear import TINY

_BLOCK = 1024  # rows whose similarities are held at once
_SWEEPS = 8  # of propagation; by then a tenth of the change is left


class Graph:
    """An edge weighs the cube of the cosine, as in Iscen et al., CVPR 2019.

    Only mutual neighbours are joined, so that a large class does not pull in a small one beside it.

    Args:
        rows: `(n, width)` centred features.
        neighbours: How many of each row's nearest are considered.
    """

    def __init__(self, rows: Tensor, neighbours: int) -> None:
        similarity, self._nearest = _nearest(F.normalize(rows), min(neighbours, len(rows) - 1))
        is_mutual = (self._nearest[self._nearest] == torch.arange(len(rows))[:, None, None]).any(2)
        weights = similarity.clamp(min=0) ** 3 * is_mutual
        self._weights = weights / weights.sum(1, keepdim=True).clamp(min=TINY)

    def mean(self, values: Tensor) -> Tensor:
        """The mean of `(n, k)` values over each row's neighbours. Zero for a row that has none."""
        if not self._nearest.numel():
            return torch.zeros_like(values)
        return F.embedding_bag(self._nearest, values, mode="sum", per_sample_weights=self._weights)

    def diffused(self, values: Tensor, strength: float) -> Tensor:
        """Label propagation: each row becomes `strength` its neighbours' mean, and for the rest its own value."""
        spread = values
        for _ in range(_SWEEPS):
            spread = values.lerp(self.mean(spread), strength)
        return spread

    def cut(self, answers: Tensor) -> float:
        """The weighted share of edges whose ends have different class numbers."""
        return float(self._weights[answers[self._nearest] != answers[:, None]].sum() / (self._weights.sum() + TINY))


def _nearest(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    found = []
    for start in range(0, len(rows), _BLOCK):
        similarity = rows[start : start + _BLOCK] @ rows.T
        similarity.diagonal(start).fill_(-2)
        found.append(similarity.topk(count, dim=1))
    return torch.cat([block.values for block in found]), torch.cat([block.indices for block in found])

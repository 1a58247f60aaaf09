"""The graph of each image's nearest neighbours. No n x n matrix is ever held."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_plugin_frozen.linear import TINY, centred, one_hot

_BLOCK = 1024
_SWEEPS = 10
_ONE_SIDED = 0.3


class Graph:
    """A symmetric graph over unit-length rows. An edge weighs the cube of the cosine, and more if it is mutual."""

    def __init__(self, rows: Tensor, neighbours: int) -> None:
        similarity, nearest = _nearest(centred(rows, rows.mean(0)), min(neighbours, len(rows) - 1))
        own = torch.arange(len(rows))[:, None].expand_as(nearest)
        mutual = (nearest[nearest] == own[..., None]).any(2)
        starts, order = torch.cat([own.flatten(), nearest.flatten()]).sort(stable=True)
        self._ends = torch.cat([nearest.flatten(), own.flatten()])[order]
        self._offsets = torch.searchsorted(starts, torch.arange(len(rows)))
        plain = similarity.clamp(min=0) ** 3
        self._plain = plain.flatten().repeat(2)[order]
        self._weights = (plain * (mutual + _ONE_SIDED)).flatten().repeat(2)[order]
        self._degrees = self._gather(rows.new_ones(len(rows), 1), self._weights)

    def smooth(self, values: Tensor, strength: float) -> Tensor:
        """Propagate `(n, k)` values: each row becomes `strength` its neighbours' mean, and for the rest its own."""
        own = (1 - strength) * self._degrees + TINY
        smoothed, kept, total = values, own * values, strength * self._degrees + own
        for _ in range(_SWEEPS if strength else 0):
            smoothed = kept.add(self._gather(smoothed, self._weights), alpha=strength).div_(total)
        return smoothed

    def leaks(self, members: Tensor) -> Tensor:
        """For each of `(n, classes)` one-hot groups, the share of its edges that leave it; 1 if it has none."""
        links = self._gather(members, self._plain)
        return 1 - (members * links).sum(0) / (links.sum(1) @ members).clamp(min=TINY)

    def agreement(self, answers: Tensor) -> tuple[float, float]:
        """The share of edges whose ends have the same class number, and the share that chance would give."""
        members = one_hot(answers, int(answers.max()) + 1, self._plain)
        links = self._gather(members, self._plain)
        links /= links.sum().clamp(min=TINY)
        return float((members * links).sum()), float(links.sum(0).square().sum())

    def _gather(self, values: Tensor, weights: Tensor) -> Tensor:
        """Each row's weighted sum over its neighbours."""
        return F.embedding_bag(self._ends, values, self._offsets, mode="sum", per_sample_weights=weights)


def _nearest(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    found = []
    for start in range(0, len(rows), _BLOCK):
        similarity = rows[start : start + _BLOCK] @ rows.T
        similarity.diagonal(start).fill_(-2)
        found.append(similarity.topk(count, dim=1))
    return torch.cat([own.values for own in found]), torch.cat([own.indices for own in found])

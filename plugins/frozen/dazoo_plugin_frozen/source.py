"""What the labelled images alone say about a target."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_plugin_frozen.linear import TINY, Ridge, centred, class_means, one_hot, ranks

_MOST_ROWS, _LEAST_OF_A_CLASS = 30_000, 20
_PENALTY = 0.5
_PRIOR_ROWS = 3
_SHIFTED, _UNSHIFTED = 0.75, 0.95


class Source:
    """The sources' features at unit length, each class weighing the same."""

    def __init__(self, features: Tensor, labels: Tensor, domains: Tensor, classes: int) -> None:
        if len(labels) > _MOST_ROWS:
            groups = domains * classes + labels
            most = max(_MOST_ROWS // len(groups.unique()), _LEAST_OF_A_CLASS)
            kept = ranks(groups, torch.zeros(len(groups))) < most
            features, labels, domains = features[kept], labels[kept], domains[kept]
        self.classes, self.rows, self._domains = classes, F.normalize(features, dim=1), domains
        self.labels = one_hot(labels, classes, features)
        self.weights = 1 / self.labels.sum(0)[labels]
        self.means = class_means(self.rows, self.labels)
        self.ridge = Ridge(self.rows, self.labels, self.weights, _PENALTY)
        """The source-only classifier."""

    @cached_property
    def aligned(self) -> Tensor:
        """The rows, each source centred on its own."""
        aligned = torch.empty_like(self.rows)
        for domain in self._domains.unique():
            own = self._domains == domain
            rows, counts = self.rows[own], self.labels[own].sum(0)
            present = (counts > 0).to(rows.dtype)
            centre = class_means(rows, self.labels[own]).sum(0) / present.sum()
            aligned[own] = centred(rows, centre - self.tilt(present))
        return aligned

    @cached_property
    def left_out(self) -> Tensor:
        """Source-only's leave-one-out scores."""
        return self.ridge.left_out()

    def tilt(self, counts: Tensor) -> Tensor:
        """How far a domain with these class counts has its mean from where equal counts would put it."""
        present = self.labels.sum(0) > 0
        return (counts / counts.sum() - present / present.sum()).to(counts.dtype) @ self.means

    def familiarity(self, scores: Tensor) -> float:
        """From 0 for a clearly shifted target to 1 for one like the sources, given source-only's scores on it.

        A shift that matters narrows the margin between the two best scores. Each target image is compared with the
        source's leave-one-out margin in the same class, so that other class counts do not pass for a shift.
        """
        left_out = self.left_out
        margins, answers = _margins(left_out), one_hot(left_out.argmax(1), self.classes, scores)
        usual = (margins @ answers + _PRIOR_ROWS * margins.mean()) / (answers.sum(0) + _PRIOR_ROWS)
        kept = float(_margins(scores).mean() / usual[scores.argmax(1)].mean().clamp(min=TINY))
        return between(kept, _SHIFTED, _UNSHIFTED)


def between(value: float, zero: float, one: float) -> float:
    """Where a value lies between two others, from 0 to 1."""
    return min(max((value - zero) / (one - zero), 0), 1)


def _margins(scores: Tensor) -> Tensor:
    best = scores.topk(2, dim=1).values
    return best[:, 0] - best[:, 1]

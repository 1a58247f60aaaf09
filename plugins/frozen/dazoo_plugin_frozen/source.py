"""What the labelled images alone say."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_plugin_frozen.linear import Affine, Ridge, Sums, class_means, length, one_hot, ranks
from dazoo_plugin_frozen.recipe import Recipe


class Source:
    """Labelled features at unit length, and a ridge classifier in which each class weighs the same.

    Args:
        features: `(n, width)` features.
        labels: `(n,)` class numbers.
        classes: How many classes there are.
        domains: `(n,)` numbers of the sources, if there are several. Each is centred by itself.
        recipe: Gives the penalty, and the most images to use.

    Example:
        >>> source = Source(torch.eye(2).repeat(3, 1), torch.tensor([0, 1] * 3), classes=2)
        >>> source.held_out_accuracy
        1.0
    """

    def __init__(
        self,
        features: Tensor,
        labels: Tensor,
        classes: int,
        domains: Tensor | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        recipe, domains = recipe or Recipe(), torch.zeros_like(labels) if domains is None else domains
        kept = ranks(domains * classes + labels, torch.zeros(len(labels))).argsort(stable=True)[: recipe.sample]
        self.rows, self.labels, domains = F.normalize(features[kept]), labels[kept], domains[kept]
        members = one_hot(self.labels, classes, self.rows)
        counts = members.sum(0)
        self.weights, means = 1 / counts[self.labels], class_means(self.rows, members)[counts > 0]
        self.centre = means.mean(0)
        self._class_distance = length(means - self.centre)
        self._centred, self._labels = self.rows.clone(), members
        for domain in domains.unique():
            within = domains == domain
            weights = self.weights[within] / self.weights[within].sum()
            self._centred[within] -= weights @ self.rows[within]
            self._labels[within] -= weights @ members[within]
        self.sums = Sums.of(self._centred, self._labels, self.weights)
        self._ridge = Ridge(self.sums, recipe.penalty)
        self.scores = Affine.about(self.centre, self._ridge.weight)
        """Source-only's scores of unit-length rows. They are about 1 higher for the right class than for others."""

    @cached_property
    def left_out(self) -> Tensor:
        """Each row's scores by a classifier that was fitted to the others."""
        return self._ridge.left_out(self._centred, self._labels, self.weights)

    @property
    def held_out_accuracy(self) -> float:
        """The share of images that a classifier of the others gets right."""
        return float((self.left_out.argmax(1) == self.labels).double().mean())

    def distance(self, centre: Tensor) -> float:
        """How far a domain's mean lies from the source's, if a class's mean usually lies 1 away."""
        return float((centre - self.centre).norm() / self._class_distance)

    def centred(self, scores: Affine) -> Affine:
        """Another classifier without its bias toward some classes, so that all score alike at the centre."""
        return Affine.about(self.centre, scores.weight)

    def class_accuracy(self, scores: Affine) -> float:
        """Another classifier's mean accuracy over the classes."""
        return float(self.weights[scores(self.rows).argmax(1) == self.labels].sum() / self.weights.sum())

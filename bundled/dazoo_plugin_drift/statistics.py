"""How far a batch's features lie from those of the images that a model was fitted to.

Each image is compared with the mean of its predicted class, so another mix of the same classes is no drift. The shift
is the length of the batch's mean difference, as a share of a single image's usual distance from its class's mean.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_IN_A_MEAN = 5
"""No mean of fewer images is stored, since it would all but be the features of one of them."""
LEAST_IMAGES = 10
"""Fewer images than this say little about where a domain lies."""
LARGEST_USUAL_SHIFT = 0.2
"""Calibrated by `benchmarks/drift.py`."""
_STANDARD_ERRORS = 4  # a squared length has a long tail, so this is wider than a normal law would need
_ROWS_FOR_NOISE = 512  # their pairs fix the noise level to a few percent


@dataclass(frozen=True)
class Summary:
    """All that a run stores about its images. Nothing in it describes a single one."""

    means: Tensor
    """`(groups, width)`: the mean of each predicted class. Rare classes share one."""
    counts: Tensor
    """`(groups,)`: how many images each mean rests on."""
    group_of: Tensor
    """`(classes,)`: the row of `means` for each class."""
    variance: Tensor
    """An image's mean squared distance from its group's mean."""
    noise: Tensor
    """The root mean square of the product of two images' differences from their means, as a share of `variance`."""

    @classmethod
    def of(cls, features: Tensor, probabilities: Tensor) -> Self | None:
        """Summarise the images that a model was fitted to.

        Args:
            features: `(n, width)`, what the model's head reads.
            probabilities: `(n, classes)`, the model's answers, or its logits. No label is used.

        Returns:
            The summary, or `None` if there are too few images or they are all alike.

        Example:
            >>> Summary.of(torch.randn(40, 8), torch.rand(40, 1)).means.shape
            torch.Size([1, 8])
        """
        if len(features) < LEAST_IMAGES:
            return None
        features, predicted = _unit(features), probabilities.argmax(dim=1)
        group_of = _groups(predicted.bincount(minlength=probabilities.shape[1]))
        groups = group_of[predicted]
        counts = groups.bincount().float()
        means = features.new_zeros(len(counts), features.shape[1]).index_add_(0, groups, features) / counts[:, None]
        differences = features - means[groups]
        variance = differences.square().sum() / (len(features) - len(counts))
        if not variance > torch.finfo(torch.float32).eps:
            return None
        sample = differences[:: math.ceil(len(differences) / _ROWS_FOR_NOISE)]
        products = (sample @ sample.T).fill_diagonal_(0)
        noise = (products.square().sum() / (len(sample) * (len(sample) - 1))).sqrt() / variance
        return cls(means, counts, group_of, variance, noise)

    def shift(self, features: Tensor, probabilities: Tensor) -> float:
        """How far a batch has surely moved: the measured shift, less what chance would explain.

        Args:
            features: `(n, width)` features of the batch.
            probabilities: `(n, classes)`, the model's answers.

        Returns:
            0 for a batch like the summarised images. At 1, its centre is as far off as a single image usually is.

        Example:
            >>> summary = Summary.of(torch.randn(400, 8), torch.rand(400, 1))
            >>> summary.shift(torch.randn(50, 8) + 3, torch.rand(50, 1)) > LARGEST_USUAL_SHIFT
            True
        """
        groups = self.group_of[probabilities.argmax(dim=1)]
        centre = (_unit(features) - self.means[groups]).mean(dim=0)
        shares = groups.bincount(minlength=len(self.counts)) / len(groups)
        # Both the batch's mean and the stored ones are noisy. This is the squared shift expected without drift.
        by_chance = 1 / len(groups) + (shares.square() / self.counts).sum()
        allowed = by_chance * (1 + _STANDARD_ERRORS * math.sqrt(2) * self.noise)
        return float((centre.square().sum() / self.variance - allowed).clamp(min=0).sqrt())


def _unit(features: Tensor) -> Tensor:
    return F.normalize(features.detach().float().flatten(1).cpu())


def _groups(counts: Tensor) -> Tensor:
    """A group for each class. The rarest ones share the first, which grows until it has enough images."""
    ordered, classes = counts.sort(stable=True)
    shared = max(int((ordered < LEAST_IN_A_MEAN).sum()), int((ordered.cumsum(0) < LEAST_IN_A_MEAN).sum()) + 1)
    return (classes.argsort() - shared + 1).clamp(min=0)

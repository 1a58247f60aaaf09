"""Rules that read only the predicted probabilities on the target."""

import math

import torch
from torch.nn import functional as F

from dazoo_core import Metric, Outputs, entropy

_ROWS = 16_384
_PAIRED_ROWS = 1024
_TEMPERATURE = 0.05


class Entropy(Metric):
    """The mean entropy of the predictions, negated (Morerio et al., ICLR 2018). A collapsed model wins it."""

    def __call__(self, outputs: Outputs) -> float:
        return -float(entropy(outputs.sample(_ROWS).probabilities.double()).mean())


class NuclearNorm(Metric):
    """BNM (Cui et al., CVPR 2020): the sum of the singular values of the `(n, classes)` probabilities, over `n`.

    It depends on `n`, so it compares models on one target only.
    """

    def __call__(self, outputs: Outputs) -> float:
        probabilities = outputs.sample(_ROWS).probabilities.double()
        return float(torch.linalg.svdvals(probabilities).sum()) / len(probabilities)


class NeighbourhoodDensity(Metric):
    """SND (Saito et al., ICCV 2021): the mean entropy of each image's softmax over its similarity to the others.

    Similarity is the cosine of two rows of probabilities, over 0.05. A collapsed model wins it.
    """

    def __call__(self, outputs: Outputs) -> float:
        rows = F.normalize(outputs.sample(_PAIRED_ROWS).probabilities, dim=1)
        if len(rows) < 2:
            return math.nan
        # Cosines lie in [0, 1], so less 1 the exponentials neither overflow nor vanish.
        logits = (rows @ rows.T).sub_(1).div_(_TEMPERATURE)
        weights = logits.exp().fill_diagonal_(0)
        totals = weights.sum(1)
        return float((totals.log() - weights.mul_(logits).sum(1) / totals).mean())

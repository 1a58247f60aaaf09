"""LAME."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Updates
from dazoo_core.interfaces import Answer
from dazoo_plugin_online.base import Online, OnlineConfig, Statistics

# The authors' limit. The iteration mostly settles within ten rounds.
_MOST_ROUNDS = 100


class LAMEConfig(OnlineConfig):
    statistics: Statistics = "source"
    neighbours: int = Field(default=5, gt=1, description="The kernel is as wide as the distance to this neighbour.")


def affinities(features: Tensor, neighbours: int) -> Tensor:
    """`exp(-d^2 / 2 s^2)` between unit-length rows; `s` is the mean distance to that neighbour, counting oneself."""
    rows = F.normalize(features)
    squared = (2 - 2 * rows @ rows.T).clamp_min(0).fill_diagonal_(0)
    width = squared.kthvalue(min(neighbours, len(rows))).values.sqrt().mean()
    return (-squared / (2 * width.square()).clamp_min(1e-12)).exp()


def smoothed(logits: Tensor, affinity: Tensor) -> Tensor:
    """The logits of the fixed point of `Y = softmax(log p + affinity @ Y)`, from `Y = p`."""
    assignments = logits.softmax(1)
    for _ in range(_MOST_ROUNDS):
        corrected = logits + affinity @ assignments
        earlier, assignments = assignments, corrected.softmax(1)
        if (assignments - earlier).abs().max() < 1e-6:
            break
    return corrected


class LAME(Online):
    """Boudiaf et al., "Parameter-free Online Test-time Adaptation", CVPR 2022.

    No gradients and no state: within each batch, answers are drawn towards those of images with near features.
    That helps when a batch holds few classes, and harms when the stream is shuffled. The saved model is the source's.

    Departures: it has only the authors' default, Gaussian kernel, and stops when the answers settle, not when their
    objective does.
    """

    config: LAMEConfig

    @torch.no_grad()
    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        features = self.embed(batch.target.inputs)
        yield Answer(smoothed(self.classify(features), affinities(features, self.config.neighbours)))

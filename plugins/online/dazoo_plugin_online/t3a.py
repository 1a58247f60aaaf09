"""T3A."""

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Updates, entropy
from dazoo_core.interfaces import Answer
from dazoo_core.nn import TrainingState
from dazoo_plugin_online.base import Online, OnlineConfig, Statistics


class T3AConfig(OnlineConfig):
    statistics: Statistics = "source"
    supports: int = Field(default=100, gt=0, description="How many of its surest images each class keeps.")


class Supports(TrainingState):
    """The surest unit-length features of each class so far."""

    features: Tensor
    labels: Tensor
    entropies: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(0))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long))
        self.register_buffer("entropies", torch.zeros(0))

    def add(self, features: Tensor, labels: Tensor, entropies: Tensor, most: int) -> None:
        """Take in some rows, and keep the `most` with the lowest entropy of each class."""
        features = torch.cat([self.features, F.normalize(features)])
        labels, entropies = torch.cat([self.labels, labels]), torch.cat([self.entropies, entropies])
        order = entropies.argsort(stable=True)
        classes, by_class = labels[order].sort(stable=True)
        ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(classes, classes)
        kept = order[by_class][ranks < most]
        self.features, self.labels, self.entropies = features[kept], labels[kept], entropies[kept]

    def prototypes(self) -> Tensor:
        """The `(classes, width)` unit-length sums of each class's rows, which `add` leaves in order of class."""
        return F.normalize(torch.segment_reduce(self.features, "sum", lengths=self.labels.bincount()))


class T3A(Online):
    """Iwasawa and Matsuo, "Test-Time Classifier Adjustment Module for Model-Agnostic Domain Generalization",
    NeurIPS 2021.

    No gradients. The source's head labels each batch, which joins the supports of those classes. Then each image
    gets the class whose prototype, the mean direction of its surest supports, is nearest. The first supports are
    the rows of the head. The saved model has the last prototypes as its head.

    Departures: a row of the head supports its own class, not the one that the head gives it, so that no class is
    without a prototype. `supports` is fixed, where the paper searches it.
    """

    config: T3AConfig
    head: nn.Linear

    def build(self) -> None:
        super().build()
        self.supports = Supports()

    @torch.no_grad()
    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        rows, most = self.head.weight, self.config.supports
        if ctx.step == 0:
            self.supports.add(rows, torch.arange(len(rows), device=rows.device), self._entropies(rows), most)
        features = self.embed(batch.target.inputs)
        self.supports.add(features, self.head(features).argmax(1), self._entropies(features), most)
        prototypes = self.supports.prototypes()
        yield Answer(features @ prototypes.T)
        if ctx.step + 1 == ctx.steps:
            rows.copy_(prototypes)
            self.head.bias.zero_()

    def _entropies(self, features: Tensor) -> Tensor:
        return entropy(self.head(features).softmax(1))

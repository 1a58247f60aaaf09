"""DeepCluster."""

from collections.abc import Mapping, Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Needs, Stage, Updates
from dazoo_core.nn import TrainingState
from dazoo_plugin_clustering.base import ClusteringConfig
from dazoo_plugin_clustering.kmeans import ASSIGN, CentreClustering, k_means

_ITERATIONS = 20
_SHORTEST_ROUND = 10


class DeepClusterConfig(ClusteringConfig):
    head_defaults = {"neck": 256, "rounds": 5}

    weight_decay: float = Field(default=1e-5, ge=0)
    schedule: Literal["inverse", "cosine", "constant"] = "constant"
    rounds: int = Field(default=100, gt=0, description="The most times that the features are clustered anew.")
    overclustering: int = Field(default=3, gt=0, description="Train on this many times --clusters.")
    components: int = Field(default=256, gt=0, description="The most principal components that are clustered.")
    whitening: float = Field(default=1.0, ge=0, le=1, description="1 gives them equal variance; 0 leaves it.")


def whiten(features: Tensor, components: int, strength: float = 1.0) -> Tensor:
    """The leading principal components, each over its deviation to the power `strength`, then L2-normalised."""
    centred = (features - features.mean(0)).cpu().double()
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    # Directions that hold only rounding error must not be blown up to the size of the others.
    floored = variances[-components:].clamp_min(0) + 1e-5 * variances[-1] + torch.finfo(centred.dtype).tiny
    return F.normalize(centred @ axes[:, -components:] / floored ** (strength / 2)).to(features)


class DeepCluster(CentreClustering, TrainingState):
    """Caron et al., "Deep Clustering for Unsupervised Learning of Visual Features", ECCV 2018.

    Each round clusters the target's whitened features with k-means, starts a new linear classifier, and trains
    everything to predict those clusters from an augmented view. At the end, k-means on the features gives the
    answer. It reads no source.

    Departures: rows are weighted by the inverse size of their cluster, where the paper samples clusters equally.
    The rate and the few clusters suit small data sets, as in the ACIDS paper's baseline.
    """

    config: DeepClusterConfig
    needs = Needs(sources=0, source_views=(), target_views=("strong",))
    default_batch = 256
    default_steps = 5000

    assignments: Tensor
    weights: Tensor

    def build(self) -> None:
        super().build()
        count = min(self.config.overclustering * len(self.task.classes), self.task.target_images)
        self.classifier = nn.Linear(self.width, count)
        self.register_buffer("assignments", torch.zeros(self.task.target_images, dtype=torch.long))
        self.register_buffer("weights", torch.ones(count))

    def clear(self) -> None:
        """The centres answer for new images, so only each image's cluster leaves the saved model."""
        self.assignments = self.assignments[:0]

    def stages(self) -> Sequence[Stage]:
        return [Stage(source=False, epochs=self.config.rounds, shortest_epoch=_SHORTEST_ROUND), ASSIGN]

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {"features": self.optimizer(self.backbone, self.neck), "classifier": self.optimizer(self.classifier)}

    def before_epoch(self, ctx: Context) -> None:
        if ctx.stage == ASSIGN:
            return super().before_epoch(ctx)
        points = whiten(self.target_features(ctx), self.config.components, self.config.whitening)
        _, self.assignments = k_means(points, len(self.weights), iterations=_ITERATIONS)
        self.weights = 1 / self.assignments.bincount(minlength=len(self.weights)).clamp_min(1).to(self.weights)
        # The clusters' numbers are new, so what the classifier has learnt is void.
        nn.init.normal_(self.classifier.weight, std=0.01)
        nn.init.zeros_(self.classifier.bias)
        ctx.reset_optimizer("classifier")

    def step(self, batch: Batch, ctx: Context) -> Updates:
        logits = self.classifier(self.embed(batch.target.inputs))
        yield {"clusters": F.cross_entropy(logits, self.assignments[batch.target.indices], self.weights)}

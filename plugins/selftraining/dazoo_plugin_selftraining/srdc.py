"""SRDC."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import class_means, refine_centres, weighted_cross_entropy
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Stage, Updates, ramp
from dazoo_core.nn import TrainingState

_KMEANS_ROUNDS = 5


class SRDCConfig(MethodConfig):
    weight_decay: float = Field(default=1e-4, ge=0)
    weight: float = Field(default=1.0, ge=0, description="The final weight of the clustering losses.")
    epochs: int = Field(default=20, gt=0, description="How many times the centres are set anew.")


def auxiliary_distribution(logits: Tensor) -> Tensor:
    """`p_ik / sqrt(sum_i p_ik)` with rows scaled to sum 1, detached: it favours the batch's rare classes."""
    logs = logits.detach().log_softmax(1)
    return (logs - logs.logsumexp(0) / 2).softmax(1)


def centre_logits(features: Tensor, centres: Tensor) -> Tensor:
    """`1 / (1 + |f - centre|^2)` for each row and centre."""
    distances = features.square().sum(1, keepdim=True) + centres.square().sum(1) - 2 * features @ centres.T
    return 1 / (1 + distances.clamp_min(0))


class SRDC(Method, TrainingState):
    """Tang et al., "Unsupervised Domain Adaptation via Structurally Regularized Deep Clustering", CVPR 2020.

    An image has two soft assignments: the head's, and one from its distances to learnt centres. On the target
    each is trained towards its own auxiliary distribution, or towards k-means clusters in the first epoch. On
    the source each is trained on the labels, with the weight `(1 + cos(f, target centre of the class)) / 2`.
    All losses but the head's on the source are ramped. Each epoch starts by clustering the target from the
    source's class means, and by moving the learnt centres to the class means of both domains.

    Departures: the standard neck, whose features serve both the k-means and the centres. A source image's
    weight comes from its features in the batch. The default batch is 32, not 64.
    """

    config: SRDCConfig
    target_centres: Tensor
    clusters: Tensor

    def build(self) -> None:
        super().build()
        self.centres = nn.Parameter(torch.zeros(len(self.task.classes), self.width))
        self.register_buffer("target_centres", torch.zeros_like(self.centres))
        self.register_buffer("clusters", torch.zeros(self.task.target_images, dtype=torch.long))

    def stages(self) -> Sequence[Stage]:
        return [Stage(epochs=self.config.epochs, shortest_epoch=25)]

    @torch.no_grad()
    def before_epoch(self, ctx: Context) -> None:
        source, (target,) = ctx.sweep("source", self.embed), ctx.sweep("target", self.embed).values
        assert source.labels is not None
        source_means = class_means(source.values[0], source.labels, self.centres)
        self.target_centres, self.clusters = refine_centres(target, source_means, _KMEANS_ROUNDS)
        self.centres.copy_((source_means + class_means(target, self.clusters, source_means)) / 2)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        labels, strength = batch.source.labels, self.config.weight * ramp(ctx.progress)
        weights: Tensor | float = 1.0
        if ctx.epoch:
            weights = (1 + F.cosine_similarity(source.features.detach(), self.target_centres[labels])) / 2

        def clustering(logits: Tensor) -> Tensor:
            goal = auxiliary_distribution(logits) if ctx.epoch else self.clusters[batch.target.indices]
            return strength * F.cross_entropy(logits, goal)

        source_near, target_near = (centre_logits(side.features, self.centres) for side in (source, target))
        yield {
            "source": weighted_cross_entropy(source.logits, labels, weights),
            "source centres": strength * weighted_cross_entropy(source_near, labels, weights),
            "target": clustering(target.logits),
            "target centres": clustering(target_near),
        }

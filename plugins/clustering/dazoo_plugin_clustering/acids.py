"""ACIDS."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Needs, Stage, Updates
from dazoo_core.interfaces import Rows
from dazoo_plugin_clustering.iic import IIC, VIEWS, IICConfig
from dazoo_plugin_clustering.losses import domain_joint, harden, mutual_information, smooth, view_joint


class ACIDSConfig(IICConfig):
    weight: float = Field(default=3.0, ge=0, description="The weight of the information between cluster and domain.")
    warm_up: float = Field(default=0.2, ge=0, le=1, description="The share of the source stage in which it rises.")
    domain_norm: bool = Field(default=True, description="Give each source its own batch-norm statistics.")
    alpha: float = Field(default=0.7, gt=0, le=1, description="A batch's share in P; 1 for no smoothing.")
    domain_alpha: float = Field(default=0.1, gt=0, le=1, description="A batch's share in Q.")
    target_alpha: float = Field(default=0.5, gt=0, le=1, description="A batch's share in P on the target.")
    target_share: float = Field(default=0.3, gt=0, lt=1, description="The share of the steps spent on the target.")
    threshold: float = Field(default=0.95, gt=0, le=1, description="Target predictions this sure become one-hot.")


class RunningJoint(nn.Module):
    """A moving average of joint distributions, which starts uniform."""

    joint: Tensor

    def __init__(self, sub_heads: int, rows: int, columns: int) -> None:
        super().__init__()
        self.register_buffer("joint", torch.ones(sub_heads, rows, columns) / (rows * columns))

    def forward(self, joint: Tensor, alpha: float) -> Tensor:
        smoothed = smooth(joint, self.joint, alpha)
        self.joint = smoothed.detach()
        return smoothed


class ACIDS(IIC):
    """Menapace et al., "Learning to Cluster under Domain Shift", ECCV 2020.

    On the sources: `-MI(P) + weight * MI(Q)`. `P` is IIC's joint and `Q` that of domain and cluster, each a moving
    average over batches. Every batch norm has separate statistics for each domain, and one scale and shift.
    Then, without the sources: `-MI(P)` on the target, with sure predictions made one-hot. Several targets count as
    one domain, so that the saved model needs only an image.

    Departures: those of `iic`. Standardising the features gives each domain its own statistics also with a frozen
    trunk or a backbone without batch norm. The weight rises linearly, not in five steps. It is lower, and `Q` is
    averaged over more batches: by chance a single batch's clusters always depend on its domains, and punishing
    that punishes every sure prediction. The variant `paper` has the paper's weight and smoothing.
    """

    config: ACIDSConfig
    needs = Needs(sources=2, balanced=True, source_views=VIEWS, target_views=VIEWS)
    variants = {
        "paper": {**IIC.variants["paper"], "weight": 10.0, "domain_alpha": 0.7},
        "no-domain-term": {"weight": 0.0},
    }

    def build(self) -> None:
        super().build()
        count, heads = self.config.sub_heads, {"clusters": self.head, "overclusters": self.overclustering}
        sizes = {name: head.clusters for name, head in heads.items() if head is not None}
        self.view_joints = nn.ModuleDict({name: RunningJoint(count, k, k) for name, k in sizes.items()})
        self.domain_joints = nn.ModuleDict(
            {name: RunningJoint(count, self.task.sources, k) for name, k in sizes.items()}
        )

    def stages(self) -> Sequence[Stage]:
        share = self.config.target_share
        return [Stage("sources", 1 - share, target=False), Stage("target", share, source=False)]

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield (
            self.source_losses(batch.unlabelled_source, ctx)
            if ctx.stage.source
            else self.target_losses(batch.target, ctx)
        )

    def embed_sources(self, inputs: Tensor) -> Tensor:
        """Domain-specific batch norm: each source's block of the batch takes a forward pass of its own."""
        blocks = inputs.chunk(self.task.sources if self.config.domain_norm else 1)
        return torch.cat([self.embed(block) for block in blocks])

    def source_losses(self, rows: Rows, ctx: Context) -> dict[str, Tensor]:
        config, views, losses = self.config, [self.embed_sources(view) for view in rows.views], {}
        weight = config.weight * (min(ctx.progress / config.warm_up, 1) if config.warm_up else 1)
        for name, head in self.active_heads(ctx, len(rows), self.task.source_images).items():
            weak, strong = (head(view).softmax(-1) for view in views)
            losses[name] = self.cluster_loss(head, self.view_joints[name](view_joint(weak, strong), config.alpha))
            joint = domain_joint(weak, strong, rows.domains, self.task.sources)
            joint = self.domain_joints[name](joint, config.domain_alpha)
            losses[f"domain of {name}"] = weight * mutual_information(joint).mean()
        return losses

    def target_losses(self, rows: Rows, ctx: Context) -> dict[str, Tensor]:
        config, views, losses = self.config, self.embed_target(rows, ctx), {}
        for name, head in self.active_heads(ctx, len(rows), self.task.target_images).items():
            weak, strong = (head(view).softmax(-1) for view in views)
            joint = view_joint(harden(weak, config.threshold), strong)
            losses[name] = self.cluster_loss(head, self.view_joints[name](joint, config.target_alpha))
        return losses

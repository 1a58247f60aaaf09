"""AFN."""

import math
from collections.abc import Mapping
from typing import Literal

import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Method, MethodConfig, Updates, dense, entropy
from dazoo_core.nn import Dropout


class AFNConfig(MethodConfig):
    head_defaults = {"neck": 256}

    neck: int = Field(default=1000, gt=0)
    lr: float = Field(default=1e-3, gt=0)
    backbone_lr: float = Field(default=1.0, ge=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    schedule: Literal["inverse", "cosine", "constant"] = "constant"
    weight: float = Field(default=0.05, ge=0, description="The weight of the norm loss.")
    norm: Literal["stepwise", "hard"] = Field(default="stepwise", description="SAFN or HAFN.")
    delta: float = Field(default=1.0, gt=0, description="SAFN: how much longer each feature is asked to be.")
    radius: float = Field(default=25.0, gt=0, description="HAFN: the mean norm to reach.")
    entropy: float = Field(default=0.0, ge=0, description="The weight of the target predictions' mean entropy.")
    dropout: float = Field(default=0.5, ge=0, lt=1, description="The neck's dropout rate.")


def stepwise_norm_loss(features: Tensor, delta: float) -> Tensor:
    """`mean (|f| - sg|f| - delta)^2`. Its value is always `delta^2`; its gradient lengthens every row."""
    norms = features.norm(dim=1)
    return (norms - norms.detach() - delta).square().mean()


def hard_norm_loss(features: Tensor, radius: float) -> Tensor:
    """`(mean |f| - radius)^2`."""
    return (features.norm(dim=1).mean() - radius).square()


class NormPreservingDropout(Dropout):
    """Dropout that keeps the expected squared norm, not the expected value."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * math.sqrt(1 - self.p) if self.training else input


class AFN(Method):
    """Xu et al., "Larger Norm More Transferable", ICCV 2019.

    `CE(z_s, y) + weight * (N(f_s) + N(f_t))`, with a separate forward pass for each domain. `N` is the
    stepwise loss (SAFN), or the hard one in the variant `hafn`.

    Departures: momentum is Nesterov's. The option `entropy` adds the term that TLlib uses on Office-31 and digits.
    """

    config: AFNConfig
    variants = {"safn": {"norm": "stepwise"}, "hafn": {"norm": "hard"}}
    default_steps = 10_000

    def build(self) -> None:
        self.neck = dense(self.backbone.width, self.width).append(NormPreservingDropout(self.config.dropout))
        self.head = nn.Linear(self.width, len(self.task.classes))
        for weight in (*self.neck[0].parameters(), *self.head.parameters()):
            nn.init.normal_(weight, std=0.01)

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {"backbone": self.optimizer(self.backbone, momentum=0.0), "new": self.optimizer(self.neck, self.head)}

    def norm_loss(self, features: Tensor) -> Tensor:
        """`N` of one domain's features."""
        if self.config.norm == "hard":
            return hard_norm_loss(features, self.config.radius)
        return stepwise_norm_loss(features, self.config.delta)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.embed(batch.source.inputs), self.embed(batch.target.inputs)
        losses = {
            "source": F.cross_entropy(self.classify(source), batch.source.labels),
            "norm": self.config.weight * (self.norm_loss(source) + self.norm_loss(target)),
        }
        if self.config.entropy:
            losses["entropy"] = self.config.entropy * entropy(self.classify(target).softmax(dim=1)).mean()
        yield losses

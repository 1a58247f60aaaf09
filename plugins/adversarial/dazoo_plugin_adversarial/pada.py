"""PADA."""

from collections.abc import Sequence

import torch
from dazoo_plugin_parts.adversarial import AdversarialConfig, domain_loss
from dazoo_plugin_parts.functions import weighted_cross_entropy
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Stage, Updates, ramp
from dazoo_plugin_adversarial.base import Adversarial


class PADAConfig(AdversarialConfig):
    head_defaults = {**AdversarialConfig.head_defaults, "lr": 0.01}

    lr: float = Field(default=0.002, gt=0)
    temperature: float = Field(default=0.1, gt=0, description="Sharpens the predictions that weight the classes.")
    epochs: int = Field(default=40, ge=2, description="The classes are weighted anew between this many epochs.")


def class_weights(logits: Tensor, temperature: float) -> Tensor:
    """The mean sharpened prediction over the target, divided by its largest entry."""
    shares = (logits / temperature).softmax(1).mean(0)
    return shares / shares.max()


class PADA(Adversarial):
    """Cao et al., "Partial Adversarial Domain Adaptation", ECCV 2018.

    DANN in which each source image counts, in both losses, by how often its class is predicted on the target.
    The weights start at 1 and are measured anew after each epoch, which lasts 100 steps or more.

    Departures, as in TLlib: predictions are sharpened before they are averaged, and target images count by the
    batch's mean source weight. The default batch is 32, not 36.
    """

    config: PADAConfig
    settings = ("partial",)
    class_weights: Tensor

    def build(self) -> None:
        super().build()
        self.register_buffer("class_weights", torch.ones(len(self.task.classes)))

    def stages(self) -> Sequence[Stage]:
        return [Stage(epochs=self.config.epochs, shortest_epoch=100)]

    def before_epoch(self, ctx: Context) -> None:
        if ctx.epoch:
            (logits,) = ctx.sweep("target", self).values
            self.class_weights.copy_(class_weights(logits, self.config.temperature))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        verdicts = self.verdicts(source.features, target.features, ramp(ctx.progress))
        weights = self.class_weights[batch.source.labels]
        mean = weights.mean().clamp_min(1e-6)  # a batch may hold only classes that the target lacks
        yield {
            "source": weighted_cross_entropy(source.logits, batch.source.labels, weights / mean),
            "domain": self.config.weight * domain_loss(verdicts, torch.cat([weights, mean.expand_as(weights)])),
        }

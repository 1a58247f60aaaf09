"""Tent."""

from collections.abc import Mapping, Sequence

from pydantic import Field
from torch import nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Needs, NotApplicableError, Stage, Update, Updates, entropy
from dazoo_core.interfaces import Answer
from dazoo_plugin_sourcefree.base import SourceFree, SourceFreeConfig

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)
_LEAST_MOMENTUM = 0.05


class TentConfig(SourceFreeConfig):
    target_lr: float = Field(default=1e-3, gt=0, description="Adam's constant learning rate on the target.")
    passes: int = Field(default=1, gt=0, description="Passes over the target.")


def scales_and_shifts(network: nn.Module) -> list[nn.Parameter]:
    """The parameters of a network's normalisation layers."""
    layers = (layer for layer in network.modules() if isinstance(layer, _NORMS))
    return [weight for layer in layers for weight in layer.parameters(recurse=False)]


class Tent(SourceFree):
    """Wang et al., "Tent: Fully Test-Time Adaptation by Entropy Minimization", ICLR 2021.

    Trains as source-only does, or takes `--start RUN`. Then, in one pass over the target on top of `--steps`,
    each batch is normalised with its own statistics and takes one Adam step on `mean H(p)`. Only the scales and
    shifts of normalisation layers move.

    Departures: only in the online setting is each batch answered as it passes. In the others, all images are
    predicted afterwards, by one model that holds the target's running statistics, so that a prediction does not
    depend on its batch. Layer and group norms are adapted too. `--freeze-bn` keeps the backbone's statistics.
    """

    config: TentConfig
    settings = ("source-free", "online")
    needs = Needs(target_views=("plain",), inner_layers=True)

    def build(self) -> None:
        super().build()
        if not scales_and_shifts(self.backbone):
            raise NotApplicableError("tent acts on normalisation layers, and this backbone has none. Use a ResNet.")

    def target_stages(self) -> Sequence[Stage]:
        return [Stage("adapt", source=False, passes=self.config.passes)]

    def optimizers(self) -> Mapping[str, Optimizer]:
        recipe = {"optimizer": "adam", "lr": self.config.target_lr, "backbone_lr": 1, "weight_decay": 0}
        return {**super().optimizers(), "norms": self.optimizer(*scales_and_shifts(self), **recipe)}

    def lr_factor(self, ctx: Context) -> float:
        return super().lr_factor(ctx) if ctx.stage.source else 1.0

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        for layer in self.batch_norms():
            layer.momentum = max(1 / (ctx.step + 1), _LEAST_MOMENTUM)  # the first batch replaces the source's
        logits = self(batch.target.inputs)
        yield Answer(logits)
        yield Update({"entropy": entropy(logits.softmax(1)).mean()}, ["norms"])

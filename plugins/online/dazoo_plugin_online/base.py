"""What the online methods share: one pass over the stream, and how batch norm behaves in it."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from dazoo_plugin_parts.modes import without_dropout
from dazoo_plugin_sourcefree.base import SourceFree, SourceFreeConfig
from dazoo_plugin_sourcefree.statistics import following_statistics
from dazoo_plugin_sourcefree.tent import scales_and_shifts
from pydantic import Field
from torch import nn
from torch.optim import Optimizer

from dazoo_core import Augmentation, Batch, Context, Needs, NotApplicableError, Stage, Updates

Statistics = Literal["batch", "moving", "source"]

MILD_VIEW = Augmentation(area=(0.8, 1), aspect=1, flip=True, degrees=15, jitter=0.3, hue=0.06)
"""CoTTA's view, which ROID takes over, without its blur and noise."""


class OnlineConfig(SourceFreeConfig):
    statistics: Statistics = Field(
        default="batch",
        description="What the backbone's batch norm uses on the stream: the batch's statistics, a moving average "
        "that starts at the source's, or the source's. The neck's takes the moving average in place of the batch's.",
    )
    memory: int = Field(default=640, gt=0, description="The moving average spans about this many images.")


class Online(SourceFree):
    """Trains as source-only does, or takes `--start RUN`, and then meets the stream in `on_arrival`."""

    config: OnlineConfig
    settings = ("online",)
    needs = Needs(target_views=("plain",))

    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        """Yield an `Answer` for the batch, and then any updates. Dropout is off."""
        raise NotImplementedError

    def target_stages(self) -> Sequence[Stage]:
        return [Stage("stream", source=False, passes=1)]

    def lr_factor(self, ctx: Context) -> float:
        return super().lr_factor(ctx) if ctx.stage.source else 1.0

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        statistics, in_backbone = self.config.statistics, self.backbone.batch_norms()
        frozen = self.batch_norms() if statistics == "source" else in_backbone * self.backbone.frozen_batch_norm
        by_batch = in_backbone * (statistics == "batch")
        for layer in self.batch_norms():
            layer.training = layer in by_batch and layer not in frozen
        moving = [layer for layer in self.batch_norms() if layer not in (*frozen, *by_batch)]
        weight = min(len(batch.target) / self.config.memory, 1)
        with without_dropout(self), following_statistics(moving, weight, ctx):
            yield from self.on_arrival(batch, ctx)


class TuningConfig(OnlineConfig):
    target_lr: float = Field(default=2.5e-4, gt=0, description="SGD's constant learning rate on the stream.")


class Tuning(Online):
    """An online method whose optimizer `stream` moves some weights: by default, those of normalisation layers."""

    config: TuningConfig
    needs = Needs(target_views=("plain",), trainable_features=True)

    def tuned_weights(self) -> list[nn.Parameter]:
        """The weights that adapt to the stream."""
        if not (weights := scales_and_shifts(self)):
            raise NotApplicableError("This method acts on normalisation layers, and there are none. Use a ResNet.")
        return weights

    def optimizers(self) -> Mapping[str, Optimizer]:
        recipe = {"optimizer": "sgd", "lr": self.config.target_lr, "backbone_lr": 1, "weight_decay": 0}
        return {**super().optimizers(), "stream": self.optimizer(*self.tuned_weights(), **recipe)}


class ReliableConfig(TuningConfig):
    reliable: float = Field(default=0.4, gt=0, description="Images count whose entropy is under this share of log K.")

    def entropy_limit(self, classes: int) -> float:
        """The entropy below which an image is reliable."""
        return self.reliable * math.log(classes)

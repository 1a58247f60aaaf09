"""SAR."""

import itertools
import math
from collections.abc import Mapping

import torch
from dazoo_plugin_parts.sharpness import Ascent
from dazoo_plugin_parts.teacher import Teacher
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Update, Updates, entropy
from dazoo_core.interfaces import Answer
from dazoo_core.nn import TrainingState
from dazoo_plugin_online.base import ReliableConfig, Tuning


class SARConfig(ReliableConfig):
    radius: float = Field(default=0.05, ge=0, description="How far the weights move uphill before the gradient.")
    collapse: float = Field(
        default=0.125, ge=0, description="Start again when the loss's average falls below this share of its first."
    )


class CollapseAlarm(TrainingState):
    """Watches for a model that has become sure of everything."""

    first: Tensor
    average: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("first", torch.tensor([math.nan]))
        self.register_buffer("average", torch.tensor([math.nan]))

    def rings(self, loss: Tensor, share: float) -> bool:
        """Whether the loss's moving average is now below that share of its first value. If so, both start anew."""
        loss = loss.detach()
        self.first = torch.where(self.first.isnan(), loss, self.first)
        self.average = torch.where(self.average.isnan(), loss, self.average.lerp(loss, 0.1))
        if collapsed := bool(self.average < share * self.first):
            self.first.fill_(math.nan)
            self.average.fill_(math.nan)
        return collapsed


class SAR(Tuning):
    """Niu et al., "Towards Stable Test-Time Adaptation in Dynamic Wild World", ICLR 2023.

    The scales and shifts of normalisation layers, except those of the last quarter of the stages and above, move by
    `radius` up the gradient of the mean entropy of the reliable images. The gradient of those that are still reliable
    there is applied to the weights as they were. When the loss collapses, the source's weights return.

    It is meant for backbones with group or layer norm. Batch norm fails on a stream that is sorted by class.

    Departures: a collapse is a fall to an eighth of the first loss, not to 0.2, which suits only 1000 classes, and
    the average starts anew after it. A batch with no reliable image takes no step. The rate does not depend on the
    batch, and SGD's momentum is Nesterov's.
    """

    config: SARConfig

    def build(self) -> None:
        super().build()
        self.source = Teacher(self.tuned_weights())
        self.alarm = CollapseAlarm()

    def tuned_weights(self) -> list[nn.Parameter]:
        stages, weights = self.backbone.stages, super().tuned_weights()
        top = {weight for stage in stages[len(stages) - len(stages) // 4 :] for weight in stage.parameters()}
        return list(itertools.takewhile(lambda weight: weight not in top, weights)) or weights

    def optimizers(self) -> Mapping[str, Optimizer]:
        optimizers = super().optimizers()
        self.ascent = Ascent(self.tuned_weights(), self.config.radius, optimizers["stream"])
        return {**optimizers, "ascent": self.ascent}

    def before_epoch(self, ctx: Context) -> None:
        self.source.follow()

    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        logits = self(batch.target.inputs)
        yield Answer(logits)
        entropies, limit = entropy(logits.softmax(1)), self.config.entropy_limit(logits.shape[1])
        if not (reliable := entropies < limit).any():
            return
        yield Update({"ascent": entropies[reliable].mean()}, ["ascent"])
        entropies = entropy(self(batch.target.inputs).softmax(1))[reliable]
        if (still_reliable := entropies < limit).any():
            loss = entropies[still_reliable].mean()
            yield Update({"entropy": loss}, ["stream"])
        self.ascent.undo()
        if still_reliable.any() and self.alarm.rings(loss, self.config.collapse):
            self.source.pull()
            ctx.reset_optimizer("stream")

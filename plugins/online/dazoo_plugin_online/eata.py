"""EATA."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.modes import without_dropout, without_tracking
from dazoo_plugin_parts.teacher import Teacher
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Update, Updates, entropy
from dazoo_core.interfaces import Answer
from dazoo_core.nn import TrainingState
from dazoo_plugin_online.base import ReliableConfig, Tuning


class EATAConfig(ReliableConfig):
    novelty: float = Field(
        default=1.5, gt=0, description="Images count whose cosine to the recent predictions is under this / sqrt(K)."
    )
    anchor: float = Field(default=2000, ge=0, description="The weight of the Fisher penalty on moving the weights.")
    fisher_images: int = Field(default=2000, gt=0, description="How many source images the Fisher is measured on.")


def weighted_entropy(entropies: Tensor, limit: float) -> Tensor:
    """`mean(exp(limit - H) * H)`, with no gradient through the weight: the surer an image, the more it counts."""
    return ((limit - entropies.detach()).exp() * entropies).mean()


class _FisherMeter(Optimizer):
    """Moves nothing, and sums squared gradients. As an optimizer, it is given those of the whole batch."""

    def __init__(self, weights: list[Tensor], state: TrainingState) -> None:
        super().__init__(weights, {"lr": 0.0})
        self._state = state

    def step(self, closure: Any = None) -> Any:
        weights = self.param_groups[0]["params"]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        self._state.get_buffer("fisher").add_(torch.cat([gradient.flatten() for gradient in gradients]).square())


class EATA(Tuning):
    """Niu et al., "Efficient Test-Time Model Adaptation without Forgetting", ICML 2022.

    The scales and shifts of normalisation layers minimise `weighted_entropy` on the images that are reliable (low
    entropy) and novel (unlike the moving average of earlier such predictions). A batch with none takes no step.
    `anchor * sum(F * (weight - source's weight)^2)` guards against forgetting. `F` is the mean squared gradient of
    the cross-entropy against the model's own answers, over batches of source images.

    Departures: the limit on the cosine is `1.5 / sqrt(K)`, near the authors' 0.05 for 1000 classes; 0.05 itself
    would reject every image below 400 classes. `F` is measured on the last batches of the source's training. With
    `--start` there is no source and no penalty, which is the paper's ETA. SGD's momentum is Nesterov's.
    """

    config: EATAConfig

    def build(self) -> None:
        super().build()
        self.source = Teacher(self.tuned_weights())
        self.state = TrainingState()
        self.state.register_buffer("fisher", torch.zeros(sum(weight.numel() for weight in self.source.student)))
        self.state.register_buffer("recent", torch.zeros(len(self.task.classes)))

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {**super().optimizers(), "fisher": _FisherMeter(self.source.student, self.state)}

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield from super().step(batch, ctx)
        if ctx.stage.source and self.config.anchor:
            batches = min(math.ceil(self.config.fisher_images / len(batch.source)), ctx.steps)
            if ctx.steps - ctx.step <= batches:
                with without_dropout(self), without_tracking(self):
                    logits = self(batch.source.inputs)
                    # Squaring the gradients turns this root into the mean over the batches.
                    yield Update({"fisher": F.cross_entropy(logits, logits.argmax(1)) / batches**0.5}, ["fisher"])

    def before_epoch(self, ctx: Context) -> None:
        self.source.follow()

    def on_arrival(self, batch: Batch, ctx: Context) -> Updates:
        logits = self(batch.target.inputs)
        yield Answer(logits)
        config, classes, recent = self.config, logits.shape[1], self.state.get_buffer("recent")
        probabilities, limit = logits.softmax(1), config.entropy_limit(classes)
        entropies = entropy(probabilities)
        # Until an image has been kept, `recent` is zero, and so is every cosine.
        novel = F.cosine_similarity(probabilities, recent[None]) < config.novelty / math.sqrt(classes)
        if not (kept := (entropies < limit) & novel).any():
            return
        recent.lerp_(probabilities[kept].detach().mean(0), 0.1 if recent.any() else 1.0)
        moved = torch.cat([(weight - start).flatten() for weight, start in self.source.pairs()])
        losses = {
            "entropy": weighted_entropy(entropies[kept], limit),
            "anchor": config.anchor * (self.state.get_buffer("fisher") * moved.square()).sum(),
        }
        yield Update(losses, ["stream"])

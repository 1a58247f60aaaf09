"""SImpAl."""

from collections.abc import Sequence

import torch
from dazoo_plugin_parts.functions import mean_vote, weighted_cross_entropy
from dazoo_plugin_parts.heads import Heads
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Stage, Updates
from dazoo_core.nn import TrainingState

_DISPUTED = -1


class SImpAlConfig(MethodConfig):
    weight_decay: float = Field(default=5e-4, ge=0)
    warm_start: float = Field(default=0.3, gt=0, lt=1, description="The warm start's share of the steps.")
    epochs: int = Field(default=10, gt=0, description="How many times the pseudo-labels are made anew.")


def unanimous(logits: Tensor) -> Tensor:
    """From `(heads, n, classes)` logits, the class that all heads give each row, or -1."""
    answers = logits.argmax(2)
    return answers[0].where((answers == answers[0]).all(0), _DISPUTED)


class SImpAl(Method, TrainingState):
    """Venkat et al., "Your Classifier can Secretly Suffice Multi-Source Domain Adaptation", NeurIPS 2020.

    There are as many classifiers as sources, and each learns from all sources. After a warm start, they also
    learn from the target images on which they all agreed when the epoch began. The prediction is their mean.

    Departures: the warm start has a fixed share of the steps, and does not wait for the agreement to level off.
    Sources and target share each forward pass and update from the first step, and do not alternate, so batch
    norm has seen the target before it is labelled. Target images come in random order, not by falling margin.
    The neck and the SGD recipe are the standard ones, not four layers and Adam.
    """

    config: SImpAlConfig
    needs = Needs(sources=2, balanced=True)
    pseudo_labels: Tensor

    def build(self) -> None:
        super().build()
        self.head = Heads(self.task.sources, lambda: nn.Linear(self.width, len(self.task.classes)))
        self.register_buffer("pseudo_labels", torch.full((self.task.target_images,), _DISPUTED))

    def stages(self) -> Sequence[Stage]:
        share = self.config.warm_start
        return [
            Stage("warm start", share),
            Stage("adapt", 1 - share, epochs=self.config.epochs, shortest_epoch=25),
        ]

    def classify(self, features: Tensor) -> Tensor:
        return mean_vote(self.head(features))

    def before_epoch(self, ctx: Context) -> None:
        if ctx.stage.name == "adapt":
            (self.pseudo_labels,) = ctx.sweep("target", lambda inputs: unanimous(self.head(self.embed(inputs)))).values

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.head(self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))).chunk(2, dim=1)
        labels = self.pseudo_labels[batch.target.indices]
        yield {
            "source": weighted_cross_entropy(source, batch.source.labels),
            "target": weighted_cross_entropy(target, labels.clamp_min(0), labels != _DISPUTED),
        }

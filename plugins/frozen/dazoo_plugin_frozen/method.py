"""Three methods of one family, each going a step further."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import weighted_cross_entropy
from pydantic import Field, model_validator
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Stage, Updates, dense
from dazoo_core.settings import OPEN_SETTINGS
from dazoo_plugin_frozen.engine import adapt_features
from dazoo_plugin_frozen.readout import Readout
from dazoo_plugin_frozen.recipe import Recipe
from dazoo_plugin_frozen.source import Source

_RELABELLINGS = 3  # while a backbone is tuned; each takes a pass over both domains


class FrozenConfig(Recipe, MethodConfig):
    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, options: Any) -> Any:
        """Its models name the file of votes that they were fitted to, which predicting does not need."""
        return (
            {name: value for name, value in options.items() if name != "votes"}
            if isinstance(options, dict)
            else options
        )


class GraphSelfTraining(Method):
    """Self-training of a ridge classifier on centred features, with labels propagated among neighbours.

    1. Features are scaled to unit length and centred in each domain. A target that looks like one class is not
       centred, and gets source-only's answers.
    2. Each image leans toward the classes of its nearest neighbours (after TransCLIP, Zanella et al., NeurIPS 2024).
    3. The classifier is refitted on a growing share of each class's surest images (after Wang and Breckon, AAAI 2020).
       Each image is scored as if it had been left out.
    4. The target's class shares are estimated anew in each round (after Saerens et al., 2002), so that rare and absent
       classes take no images from the others.

    In an open-set task, clusters of images that look like no class answer unknown.

    With `--tune head` it takes no gradient step. Otherwise the backbone first trains on the source's labels and on
    these pseudo-labels, and only that stage reads the options of the neck and the optimizer.
    """

    config: FrozenConfig
    settings = ("closed-set", "open-set")
    default_steps = 5000

    pseudo_labels: Tensor
    confidence: Tensor

    def build(self) -> None:
        self.outputs = len(self.task.classes) + (self.task.setting in OPEN_SETTINGS)
        self.readout = Readout(self.backbone.width, self.outputs)
        self.tunes = self.task.tune != "head"
        self.neck = dense(self.backbone.width, self.width) if self.tunes and self.config.neck else nn.Identity()
        self.head = nn.Linear(self.width, self.outputs) if self.tunes else nn.Identity()
        self.register_buffer("pseudo_labels", torch.zeros(0, dtype=torch.long))
        self.register_buffer("confidence", torch.zeros(0))

    def stages(self) -> Sequence[Stage]:
        return [Stage("tune", epochs=_RELABELLINGS)] * self.tunes + [Stage("fit", share=0)]

    @torch.no_grad()
    def before_epoch(self, ctx: Context) -> None:
        swept, features = ctx.sweep("source", self.embed), ctx.sweep("target", self.embed).values[0]
        assert swept.labels is not None
        classes, is_open = len(self.task.classes), self.task.setting in OPEN_SETTINGS
        source = Source(swept.values[0].cpu(), swept.labels.cpu(), classes, swept.domains.cpu(), self.config)
        adapted = adapt_features(features.cpu(), source, open_set=is_open, recipe=self.config)
        self.readout.take(adapted.classifier)
        if ctx.steps:
            self.confidence, self.pseudo_labels = adapted.probabilities.to(features.device).max(1)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        source, target = self.head(self.neck(features)).chunk(2)
        at = batch.target.indices
        yield {
            "source": F.cross_entropy(source, batch.source.labels),
            "target": weighted_cross_entropy(target, self.pseudo_labels[at], ctx.progress * self.confidence[at]),
        }

    def embed(self, inputs: Tensor) -> Tensor:
        return self.backbone(inputs)

    def classify(self, features: Tensor) -> Tensor:
        return self.readout(features)


class PropagationConfig(FrozenConfig):
    rounds: int = Field(default=0, ge=0)


class Propagation(GraphSelfTraining):
    """Label propagation (after Zhou et al., NIPS 2003) from a ridge classifier on features centred in each domain.

    It is `graph-self-training` with no refitting.
    """

    config: PropagationConfig


class CentringConfig(PropagationConfig):
    smoothing: float = Field(default=0, ge=0, lt=1)


class Centring(GraphSelfTraining):
    """A ridge classifier on unit-length features that are centred in each domain.

    It is `graph-self-training` with no propagation and no refitting.
    """

    config: CentringConfig

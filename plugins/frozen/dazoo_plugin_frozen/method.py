"""Three methods of one family, each going a step further."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import weighted_cross_entropy
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Stage, Updates, dense
from dazoo_core.interfaces import strided
from dazoo_plugin_frozen.labelling import Labeller, Recipe
from dazoo_plugin_frozen.readout import Readout
from dazoo_plugin_frozen.source import Source
from dazoo_plugin_frozen.unknown import open_set
from dazoo_plugin_frozen.votes import Votes

_RELABELLINGS = 3


class FrozenConfig(MethodConfig):
    neighbours: int = Field(default=10, ge=1, le=64, description="Neighbours of each image; fewer in a small target.")
    smoothing: float = Field(default=0.7, ge=0, lt=1, description="The neighbours' share of an image's label.")
    rounds: int = Field(default=5, ge=0, description="Rounds of refitting on ever more pseudo-labels.")
    guarded: bool = Field(default=True, description="Doubt absent classes, and keep to source-only without a shift.")
    sample: int = Field(default=20_000, ge=1, description="The most target images that are labelled together.")
    votes: str | None = Field(default=None, description="A file of other models' answers, as `dazoo adapt` writes it.")


class GraphSelfTraining(Method):
    """Self-training of a ridge classifier on centred features, with labels propagated among neighbours.

    1. Features are scaled to unit length and centred in each domain.
    2. The classifier's probabilities are propagated over the target's neighbour graph (after Zhou et al., NIPS 2003).
    3. It is refitted on a growing share of each class's surest images (after Wang and Breckon, AAAI 2020). Each image
       is scored as if it had been left out.
    4. A class whose images neither look like it nor form a cluster is doubted, and 1 to 3 are repeated with the
       estimated class counts.
    5. The less the shift narrows source-only's margins, the more the answer falls back to source-only's.

    In an open-set task, images far from every class's surest ones form further classes, which answer unknown.

    With `--tune head` it takes no gradient step. Otherwise the backbone first trains on the source's labels and on
    these pseudo-labels, and only that stage reads the options of the neck and the optimizer.
    """

    config: FrozenConfig
    settings = ("closed-set", "open-set")
    default_steps = 5000

    pseudo_labels: Tensor
    confidence: Tensor

    def build(self) -> None:
        self.outputs = len(self.task.classes) + (self.task.setting == "open-set")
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
        source, features = ctx.sweep("source", self.embed), ctx.sweep("target", self.embed).values[0]
        assert source.labels is not None
        config, rows = self.config, strided(len(features), self.config.sample)
        votes = config.votes and Votes.load(config.votes, len(features), self.outputs)
        labelled = Source(source.values[0].cpu(), source.labels.cpu(), source.domains.cpu(), len(self.task.classes))
        recipe = Recipe(config.neighbours, config.smoothing, config.rounds, config.guarded)
        labeller = Labeller(labelled, features[rows].cpu(), recipe)
        probabilities = open_set(labeller) if self.task.setting == "open-set" else labeller.closed_set()
        probabilities = labeller.sharpened(probabilities)
        probabilities = labeller.cautious(votes.mixed(probabilities, rows, labeller.barred) if votes else probabilities)
        self.readout.fit(labeller, probabilities, remember=len(rows) == len(features))
        if ctx.steps:
            best = [self.classify(block).softmax(1).max(1) for block in features.split(1024)]
            self.confidence, self.pseudo_labels = map(torch.cat, zip(*best, strict=True))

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

    It is `graph-self-training` with no refitting, and has the same guards.
    """

    config: PropagationConfig


class CentringConfig(PropagationConfig):
    smoothing: float = Field(default=0, ge=0, lt=1)


class Centring(GraphSelfTraining):
    """A ridge classifier on unit-length features that are centred in each domain.

    It is `graph-self-training` with no propagation and no refitting, and has the same guards.
    """

    config: CentringConfig

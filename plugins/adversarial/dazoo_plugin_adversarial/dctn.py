"""DCTN."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import AdversarialConfig
from dazoo_plugin_parts.functions import weighted_cross_entropy
from dazoo_plugin_parts.heads import Heads
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Method, Needs, Update, Updates, ramp

_CONCENTRATION_RATE = 0.05


class DCTNConfig(AdversarialConfig):
    confidence: float = Field(default=0.9, ge=0, le=1, description="The least probability of a pseudo-label.")


def perplexity_vote(logits: Tensor, verdicts: Tensor, concentrations: Tensor) -> Tensor:
    """The log of the classifiers' mean softmax, weighted by `-log(1 - D_j) + concentration_j`.

    `logits` are `(sources, n, classes)`, and `verdicts` the discriminators' `(sources, n)` logits.
    """
    scores = (F.softplus(verdicts) + concentrations[:, None]).clamp_min(torch.finfo(logits.dtype).tiny)
    return (logits.log_softmax(2) + scores.log().log_softmax(0)[:, :, None]).logsumexp(0)


class DCTN(Method):
    """Xu et al., "Deep Cocktail Network: Multi-source Unsupervised Domain Adaptation with Category Shift",
    CVPR 2018.

    Each source has a classifier, and a discriminator `D_j` against the target. In turns, the discriminators
    learn, and the rest minimises the source losses, a confusion loss that drives each `D_j` to 1/2, and every
    classifier's loss on confident target pseudo-labels. Classifiers vote with the weights `-log(1 - D_j(f))`
    plus `D_j`'s mean loss on its own source.

    Departures: the turns alternate at every step, not every epoch, so pseudo-labels come from the batch, and a
    ramp replaces the training on the sources first. All discriminators are confused, not only the hardest
    source's. Every classifier has all classes. The optimizer is the standard SGD, not Adam.
    """

    config: DCTNConfig
    needs = Needs(sources=2, balanced=True, trainable_features=True)
    concentrations: Tensor

    def build(self) -> None:
        super().build()
        sources, hidden = self.task.sources, self.config.discriminator

        def discriminator() -> nn.Module:  # without batch norm, which would tie a vote to its batch
            layers = nn.Linear(self.width, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
            return nn.Sequential(*layers, nn.Linear(hidden, 1), nn.Flatten(0))

        self.head = Heads(sources, lambda: nn.Linear(self.width, len(self.task.classes)))
        self.discriminators = Heads(sources, discriminator)
        self.register_buffer("concentrations", torch.full((sources,), 2.0).log())

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {
            "network": self.optimizer(self.backbone, self.neck, self.head),
            "discriminators": self.optimizer(self.discriminators),
        }

    def classify(self, features: Tensor) -> Tensor:
        return perplexity_vote(self.head(features), self.discriminators(features), self.concentrations)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.embed(torch.cat([batch.source.inputs, batch.target.inputs])).chunk(2)
        on_source, on_target = self._verdicts(source.detach(), target.detach())
        misses = F.softplus(-on_source).mean(1)
        self.concentrations.lerp_(misses.detach(), _CONCENTRATION_RATE)
        yield Update({"domain": (misses.mean() + F.softplus(on_target).mean()) / 2}, ["discriminators"])

        on_source, on_target = self._verdicts(source, target)
        logits, strength = self.head(target), ramp(ctx.progress)
        best, guesses = perplexity_vote(logits, on_target, self.concentrations).detach().exp().max(1)
        losses = {
            "source": F.cross_entropy(_each_on_its_block(self.head, source).flatten(0, 1), batch.source.labels),
            "confusion": strength * self.config.weight * (_confusion(on_source) + _confusion(on_target)) / 2,
            "target": strength * weighted_cross_entropy(logits, guesses, best >= self.config.confidence),
        }
        yield Update(losses, ["network"])

    def _verdicts(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return _each_on_its_block(self.discriminators, source), self.discriminators(target)


def _each_on_its_block(heads: nn.Module, source: Tensor) -> Tensor:
    by_source = list(heads.children())
    return torch.stack([head(block) for head, block in zip(by_source, source.chunk(len(by_source)), strict=True)])


def _confusion(verdicts: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(verdicts, torch.full_like(verdicts, 0.5))

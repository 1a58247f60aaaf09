"""IRM, VREx and GroupDRO: three ways to combine the sources' losses."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Needs, Stage, Updates
from dazoo_plugin_generalization.recipe import DomainBedConfig, DomainBedMethod


def source_risks(logits: Tensor, labels: Tensor) -> Tensor:
    """Each source's mean cross-entropy, from `(sources, n, classes)` logits and `(sources, n)` labels."""
    return F.cross_entropy(logits.movedim(2, 1), labels, reduction="none").mean(1)


def invariance_penalty(logits: Tensor, labels: Tensor) -> Tensor:
    """The product of `d CE(s * z) / ds` at `s = 1` on a source's even and odd rows, averaged over sources."""
    slopes = (logits.softmax(-1) * logits).sum(-1) - logits.gather(-1, labels[..., None])[..., 0]
    return (slopes[..., 0::2].mean(-1) * slopes[..., 1::2].mean(-1)).mean()


class _BySource(DomainBedMethod):
    needs = Needs(target=False, sources=2, balanced=True)

    def by_source(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The batch's `(sources, n, classes)` logits and `(sources, n)` labels."""
        shape = self.task.sources, -1
        return self(batch.source.inputs).unflatten(0, shape), batch.source.labels.unflatten(0, shape)


class PenaltyConfig(DomainBedConfig):
    head_defaults = {"warm_up": 0.8}  # about as many steps as a tenth of a full run: the fit comes first

    weight: float = Field(default=10.0, ge=0, description="The penalty's weight after the warm-up; in it, at most 1.")
    warm_up: float = Field(default=0.1, ge=0, lt=1, description="The warm-up's share of the steps.")


class _Penalised(_BySource):
    """The mean of the sources' losses, and a penalty whose weight jumps after a warm-up."""

    config: PenaltyConfig

    def penalty(self, logits: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def stages(self) -> Sequence[Stage]:
        return [Stage("warm-up", self.config.warm_up), Stage("train", 1 - self.config.warm_up)]

    def before_epoch(self, ctx: Context) -> None:
        ctx.reset_optimizer("all")  # Adam's scales do not fit the new weight

    def step(self, batch: Batch, ctx: Context) -> Updates:
        logits, labels = self.by_source(batch)
        weight = self.config.weight if ctx.stage.name == "train" else min(self.config.weight, 1)
        scale = 1 / max(weight, 1)  # a weight of 100 must not mean 100 times the gradient
        yield {
            "source": scale * source_risks(logits, labels).mean(),
            "penalty": scale * weight * self.penalty(logits, labels),
        }


class IRMConfig(PenaltyConfig):
    weight: float = Field(default=100.0, ge=0)


class IRM(_Penalised):
    """Arjovsky et al., "Invariant Risk Minimization", arXiv 1907.02893: the model IRMv1.

    `mean_e R_e + weight * mean_e (d R_e(s * z) / ds)^2` at `s = 1`, where `R_e` is the loss on source `e`. The
    square is the product of two half-batches' estimates. The weight is 1 in the warm-up, and Adam restarts after.
    The whole loss is divided by a weight above 1.

    Departures: the recipe is DomainBed's, with the standard neck and 32 images a step, not 32 a source.
    """

    config: IRMConfig

    def penalty(self, logits: Tensor, labels: Tensor) -> Tensor:
        return invariance_penalty(logits, labels)


class VREx(_Penalised):
    """Krueger et al., "Out-of-Distribution Generalization via Risk Extrapolation (REx)", ICML 2021.

    `mean_e R_e + weight * Var_e(R_e)`, where `R_e` is the loss on source `e`. The weight is 1 in the warm-up,
    and Adam restarts after. The whole loss is divided by a weight above 1.

    Departures: the recipe is DomainBed's, with the standard neck and 32 images a step, not 32 a source.
    """

    def penalty(self, logits: Tensor, labels: Tensor) -> Tensor:
        return source_risks(logits, labels).var(correction=0)


class GroupDROConfig(DomainBedConfig):
    rate: float = Field(default=0.01, ge=0, description="How fast weight moves to the sources with a high loss.")


class GroupDRO(_BySource):
    """Sagawa et al., "Distributionally Robust Neural Networks for Group Shifts", ICLR 2020, with the sources
    as groups.

    `sum_e q_e R_e`, where `R_e` is the loss on source `e`. The weights `q` start equal, and each step multiplies
    them by `exp(rate * R_e)` and scales them to sum 1.

    Departures: the recipe is DomainBed's, with no adjustment for group size and no strong weight decay, and with
    the standard neck and 32 images a step, not 32 a source.
    """

    config: GroupDROConfig
    log_weights: Tensor

    def build(self) -> None:
        super().build()
        self.register_buffer("log_weights", torch.zeros(self.task.sources))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        risks = source_risks(*self.by_source(batch))
        self.log_weights = (self.log_weights + self.config.rate * risks.detach()).log_softmax(0)
        yield {"source": self.log_weights.exp() @ risks}

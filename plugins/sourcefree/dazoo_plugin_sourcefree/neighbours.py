"""NRC and AaD: methods that make each target image agree with its neighbours in a memory bank."""

from collections.abc import Mapping, Sequence

import torch
from dazoo_plugin_parts.bank import MemoryBank
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Stage, Update, Updates, entropy
from dazoo_plugin_sourcefree.base import SourceFree, SourceFreeConfig


class NeighbourConfig(SourceFreeConfig):
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    neighbours: int = Field(default=3, gt=0, description="How many neighbours each image is drawn towards.")
    target_lr: float = Field(default=1e-3, gt=0, description="The constant rate of new layers on the target.")


class NeighbourMethod(SourceFree):
    """Keeps the bank, and trains all layers on `losses`. Half of the steps train on the source."""

    config: NeighbourConfig
    default_steps = 5000
    default_batch = 64

    def losses(self, probabilities: Tensor, indices: Tensor, ctx: Context) -> dict[str, Tensor]:
        """The losses of a batch that is already in the bank."""
        raise NotImplementedError

    def build(self) -> None:
        super().build()
        self.bank = MemoryBank()

    def target_stages(self) -> Sequence[Stage]:
        return [Stage("adapt", source=False)]

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {**super().optimizers(), "target": self.optimizer(self, lr=self.config.target_lr)}

    def lr_factor(self, ctx: Context) -> float:
        return super().lr_factor(ctx) if ctx.stage.source else 1.0

    def before_epoch(self, ctx: Context) -> None:
        if ctx.stage.target:
            self.bank.fill(*ctx.sweep("target").values)

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        features = self.embed(batch.target.inputs)
        logits = self.classify(features)
        self.bank.write(batch.target.indices, features, logits)
        yield Update(self.losses(logits.softmax(1), batch.target.indices, ctx), ["target"])


def attraction(probabilities: Tensor, others: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """`-mean_a sum_j weights_aj * p_a . others_aj`, from `(n, classes)` and `(n, neighbours, classes)`."""
    return -(weights * (others * probabilities[:, None]).sum(-1)).sum(1).mean()


def dispersion(probabilities: Tensor) -> Tensor:
    """`mean_a sum over b != a of p_a . p_b`, with gradient through both. It grows with the batch."""
    return (probabilities.sum(0).square().sum() - probabilities.square().sum()) / len(probabilities)


class NRCConfig(NeighbourConfig):
    expanded: int = Field(default=3, gt=0, description="How many of each neighbour's neighbours count too.")
    affinity: float = Field(default=0.1, ge=0, description="The weight of all but the reciprocal neighbours.")


class NRC(NeighbourMethod):
    """Yang et al., "Exploiting the Intrinsic Neighborhood Structure for Source-free Domain Adaptation", NeurIPS 2021.

    Each image's prediction is drawn towards the stored ones of its neighbours: with weight 1 if it is among their
    neighbours too, otherwise with `affinity`. Their neighbours count with `affinity`; as in the authors' code these
    may repeat, and include the image itself. `-H(mean p)` keeps all classes in use, so it assumes that they are
    balanced. In the partial setting that term is dropped, as SHOT does.

    Departures: the standard neck and a plain linear head, so that it can start from any standard run. The numbers
    of neighbours are the same for every task and all through a run; the authors set them by task.
    """

    config: NRCConfig

    def losses(self, probabilities: Tensor, indices: Tensor, ctx: Context) -> dict[str, Tensor]:
        config, stored = self.config, self.bank.probabilities
        near = self.bank.neighbours(indices, config.neighbours)
        further = self.bank.neighbours(near, config.expanded)
        reciprocal = (further == indices[:, None, None]).any(-1)
        return {
            "neighbours": attraction(probabilities, stored[near], torch.where(reciprocal, 1, config.affinity)),
            "expanded": attraction(probabilities, stored[further.flatten(1)], config.affinity),
            "diversity": -entropy(probabilities.mean(0), 1e-5) * (self.task.setting != "partial"),
        }


class AaDConfig(NeighbourConfig):
    fading: float = Field(default=1, ge=0, description="The dispersion's weight is (1 + 10 * progress) ^ -fading.")


class AaD(NeighbourMethod):
    """Yang et al., "Attracting and Dispersing: A Simple Approach for Source-free Domain Adaptation", NeurIPS 2022.

    Each image's prediction is drawn towards the stored ones of its neighbours, and pushed from those of the rest
    of the batch, ever more weakly. Both terms are sums, so their balance depends on the batch: the paper's is 64.

    Departures: the standard neck and a plain linear head, so that it can start from any standard run. `fading` is
    the paper's value for Office-31 on every task; the authors choose it by data set, from 0 to 5.
    """

    config: AaDConfig

    def losses(self, probabilities: Tensor, indices: Tensor, ctx: Context) -> dict[str, Tensor]:
        near = self.bank.neighbours(indices, self.config.neighbours)
        return {
            "attraction": attraction(probabilities, self.bank.probabilities[near]),
            "dispersion": (1 + 10 * ctx.progress) ** -self.config.fading * dispersion(probabilities),
        }

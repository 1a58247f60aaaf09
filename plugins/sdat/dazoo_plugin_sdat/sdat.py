"""SDAT."""

from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from dazoo_plugin_cdan.method import CDAN, CDANConfig
from dazoo_plugin_mcc.method import class_confusion
from dazoo_plugin_parts.sharpness import Ascent
from pydantic import Field
from torch import Tensor
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Update, Updates, ramp

Losses = dict[str, Tensor]


class SDATConfig(CDANConfig):
    head_defaults = {**CDANConfig.head_defaults, "lr": 0.01, "decay_steps": 0}

    lr: float = Field(default=0.002, gt=0)
    decay_steps: int = Field(default=10_000, ge=0)
    radius: float = Field(default=0.02, ge=0, description="How far the weights move uphill before the gradient.")
    confusion: float = Field(default=1.0, ge=0, description="The weight of MCC's loss.")
    temperature: float = Field(default=2.0, gt=0, description="Softens the target's predictions in MCC's loss.")


class SDAT(CDAN):
    """Rangwani et al., "A Closer Look at Smoothness in Domain Adversarial Training", ICML 2022.

    The backbone, neck and head move by `radius` up the gradient of the task's loss, `CE(z_s, y) + confusion * MCC`.
    The gradient of that loss plus CDAN's is taken there, and applied to the weights as they were. The domain loss
    has no part in the move, and the discriminator does not move uphill. A step takes two passes.

    The default is the paper's best form, with MCC. The variant `cdan` is the form without it.

    Departures: those of `cdan`. The rate falls no faster than in 10,000 steps, as for `mcc`.
    """

    config: SDATConfig
    variants = {"cdan": {"confusion": 0, "lr": 0.01}}

    def optimizers(self) -> Mapping[str, Optimizer]:
        descent = self.optimizer(self)
        smoothed = (weight for part in (self.backbone, self.neck, self.head) for weight in part.parameters())
        self.ascent = Ascent(smoothed, self.config.radius, descent)
        return {"ascent": self.ascent, "all": descent}

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield from self.smooth_step(batch, ctx, lambda ascending: {})

    def smooth_step(self, batch: Batch, ctx: Context, further: Callable[[bool], Losses]) -> Updates:
        """Both updates of a step. `further` gives more task losses, and is told whether they are the ascent's."""
        losses, _, _ = self._task_losses(batch)
        yield Update({"ascent": torch.stack([*(losses | further(True)).values()]).sum()}, ["ascent"])
        losses, features, logits = self._task_losses(batch)
        losses["domain"] = self.config.weight * self.transfer_loss(features, logits, ramp(ctx.progress))
        yield Update(losses | further(False), ["all"])
        self.ascent.undo()

    def _task_losses(self, batch: Batch) -> tuple[Losses, Tensor, Tensor]:
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        logits = self.classify(features)
        source, target = logits.chunk(2)
        losses = {
            "source": F.cross_entropy(source, batch.source.labels),
            "confusion": self.config.confusion * class_confusion(target, self.config.temperature),
        }
        return losses, features, logits

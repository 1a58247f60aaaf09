"""MCC."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import certainty_weights
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Method, MethodConfig, Updates


class MCCConfig(MethodConfig):
    head_defaults = {"neck": 256, "lr": 0.01, "decay_steps": 0}

    neck: int = Field(default=1024, ge=0)
    lr: float = Field(default=0.005, gt=0)
    decay_steps: int = Field(default=10_000, ge=0)
    weight: float = Field(default=1.0, ge=0, description="The weight of the confusion loss.")
    temperature: float = Field(default=2.5, gt=0, description="Softens the target's predictions.")


def class_confusion(logits: Tensor, temperature: float) -> Tensor:
    """The mean off-diagonal mass in the rows of `C = p^T diag(w) p`, from `(n, classes)` logits."""
    probabilities = (logits / temperature).softmax(dim=1)
    confusion = (probabilities * certainty_weights(probabilities)[:, None]).T @ probabilities
    # A class that no image of the batch is given can leave a row of zeros.
    totals = confusion.sum(dim=1) + torch.finfo(logits.dtype).eps ** 2
    return 1 - (confusion.diagonal() / totals).mean()


class MCC(Method):
    """Jin et al., "Minimum Class Confusion for Versatile Domain Adaptation", ECCV 2020.

    `CE(z_s, y) + weight * class_confusion(z_t)`. The loss couples the whole batch, and wants one that is
    not much smaller than the number of classes.

    Its rate is low, and a short run that passed through the whole schedule would stop before it had adapted. So
    the rate falls no faster than in the authors' 10,000 steps.

    Departures: the default batch is 32, as for the other methods, not 36.
    """

    config: MCCConfig

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        yield {
            "source": F.cross_entropy(source.logits, batch.source.labels),
            "confusion": self.config.weight * class_confusion(target.logits, self.config.temperature),
        }

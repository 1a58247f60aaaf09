"""MDD."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import reverse_gradient
from dazoo_plugin_parts.functions import log_complement
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Updates, dense, ramp
from dazoo_core.nn import Dropout


class MDDConfig(MethodConfig):
    # Its three layers start small. At the paper's rate, a head run ends before they have fitted 31 classes.
    head_defaults = {"neck": 256, "lr": 0.04}

    neck: int = Field(default=1024, gt=0)
    lr: float = Field(default=0.004, gt=0)
    decay: float = Field(default=4, ge=0)
    weight_decay: float = Field(default=5e-4, ge=0)
    weight: float = Field(default=1.0, ge=0, description="The weight of the disparity loss.")
    margin: float = Field(default=4.0, gt=0, description="The weight of the source's part in it.")
    reversal: float = Field(default=0.1, ge=0, description="The final strength of the gradient reversal.")
    dropout: float = Field(default=0.5, ge=0, lt=1, description="The dropout rate in the neck and heads.")


def disparity_loss(logits: Tensor, adversary_logits: Tensor, margin: float) -> Tensor:
    """Low when the adversary agrees with the main head on the first, source half, and not on the second."""
    (source, target), (on_source, on_target) = logits.argmax(dim=1).chunk(2), adversary_logits.chunk(2)
    return margin * F.cross_entropy(on_source, source) - log_complement(on_target, target).mean()


class MDD(Method):
    """Zhang et al., "Bridging Theory and Algorithm for Domain Adaptation", ICML 2019.

    `CE(z_s, y) + margin * CE(z'_s, argmax z_s) - mean log(1 - p'_t[argmax z_t])`, where the second head
    `z'` reads the features through a gradient reversal.

    Departures: `log(1 - p)` comes from the logits exactly, without TLlib's epsilon.
    """

    config: MDDConfig

    def build(self) -> None:
        self.neck = dense(self.backbone.width, self.width, self.config.dropout)
        _initialise(self.neck, std=0.005, bias=0.1)
        self.head, self.adversary = self._new_head(), self._new_head()

    def _new_head(self) -> nn.Module:
        hidden = nn.Linear(self.width, self.width), nn.ReLU(), Dropout(self.config.dropout)
        head = nn.Sequential(*hidden, nn.Linear(self.width, len(self.task.classes)))
        _initialise(head, std=0.01, bias=0.0)
        return head

    def step(self, batch: Batch, ctx: Context) -> Updates:
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        logits = self.classify(features)
        adversary_logits = self.adversary(reverse_gradient(features, self.config.reversal * ramp(ctx.progress)))
        yield {
            "source": F.cross_entropy(logits[: len(batch.source)], batch.source.labels),
            "disparity": self.config.weight * disparity_loss(logits, adversary_logits, self.config.margin),
        }


def _initialise(block: nn.Module, std: float, bias: float) -> None:
    for layer in block.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=std)
            nn.init.constant_(layer.bias, bias)

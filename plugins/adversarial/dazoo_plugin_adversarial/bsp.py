"""BSP."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import AdversarialConfig, domain_loss
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Updates, ramp
from dazoo_plugin_adversarial.base import Adversarial


class BSPConfig(AdversarialConfig):
    head_defaults = {**AdversarialConfig.head_defaults, "lr": 0.01}

    lr: float = Field(default=0.003, gt=0)
    penalty: float = Field(default=2e-4, ge=0, description="The weight of the spectral penalty.")


def spectral_penalty(source: Tensor, target: Tensor) -> Tensor:
    """The sum of the squared largest singular values of two equally long batches of features."""
    # An SVD raises on NaN. A diverged run should get the trainer's message, from the other losses.
    features = torch.stack([source, target]).nan_to_num(0, 0, 0)
    return torch.linalg.svdvals(features)[:, 0].square().sum()


class BSP(Adversarial):
    """Chen et al., "Transferability vs. Discriminability: Batch Spectral Penalization for Adversarial Domain
    Adaptation", ICML 2019: the model BSP+DANN.

    DANN plus `penalty * (s_max(f_s)^2 + s_max(f_t)^2)`, the largest singular values of each domain's batch of
    features. The penalty grows with the batch.

    Departures: the networks and the penalty's weight are TLlib's, without its three epochs on the source first.
    """

    config: BSPConfig

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        verdicts = self.verdicts(source.features, target.features, ramp(ctx.progress))
        yield {
            "source": F.cross_entropy(source.logits, batch.source.labels),
            "domain": self.config.weight * domain_loss(verdicts),
            "spectrum": self.config.penalty * spectral_penalty(source.features, target.features),
        }

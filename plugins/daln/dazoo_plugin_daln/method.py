"""DALN."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import reverse_gradient
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Updates, ramp


class DALNConfig(MethodConfig):
    weight: float = Field(default=1.0, ge=0, description="The weight of the nuclear-norm discrepancy.")


def nuclear_discrepancy(source_logits: Tensor, target_logits: Tensor) -> Tensor:
    """How much more confident and diverse the source's predictions are than the target's.

    Args:
        source_logits: `(n, classes)`.
        target_logits: `(n, classes)`, with the same `n`.

    Returns:
        `(|P_s|_* - |P_t|_*) / n`, where `|P|_*` is the sum of the singular values of the probabilities.
    """
    probabilities = torch.stack([source_logits, target_logits]).softmax(-1)
    # A diverged run must end in the trainer's message about NaN, not in the decomposition's.
    source, target = torch.linalg.svdvals(probabilities.nan_to_num()).sum(-1)
    return (source - target) / len(source_logits)


class DALN(Method):
    """Chen et al., "Reusing the Task-specific Classifier as a Discriminator: Discriminator-free Adversarial Domain
    Adaptation", CVPR 2022.

    `CE(z_s, y) - weight * nuclear_discrepancy`, with the gradient of the second term reversed below the head. So the
    head widens the source's lead in nuclear norm, and the features close it. The reversal ramps up as DANN's does.

    Departures: the authors released the loss but no training script, so the recipe is the standard one.
    """

    config: DALNConfig
    needs = Needs(trainable_features=True)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        as_critic = self.classify(reverse_gradient(features, ramp(ctx.progress)))
        yield {
            "source": F.cross_entropy(self.classify(features[: len(batch.source)]), batch.source.labels),
            "discrepancy": -self.config.weight * nuclear_discrepancy(*as_critic.chunk(2)),
        }

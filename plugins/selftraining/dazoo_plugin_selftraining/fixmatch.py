"""FixMatch."""

import torch.nn.functional as F
from dazoo_plugin_parts.functions import weighted_cross_entropy
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, Updates


class FixMatchConfig(MethodConfig):
    head_defaults = {"neck": 256, "lr": 0.01, "decay": 10}

    neck: int = Field(default=1024, ge=0)
    lr: float = Field(default=0.003, gt=0)
    decay: float = Field(default=8, ge=0)
    weight: float = Field(default=1.0, ge=0, description="The weight of the consistency loss.")
    confidence: float = Field(default=0.95, ge=0, le=1, description="The least probability of a pseudo-label.")


def consistency_loss(weak: Tensor, strong: Tensor, confidence: float) -> Tensor:
    """The strong view's cross-entropy against the weak view's confident answers, averaged over all rows."""
    best, guesses = weak.detach().softmax(1).max(1)
    return weighted_cross_entropy(strong, guesses, best >= confidence)


class FixMatch(Method):
    """Sohn et al., "FixMatch: Simplifying Semi-Supervised Learning with Consistency and Confidence",
    NeurIPS 2020, with the target as the unlabelled set.

    `CE(z_s, y) + weight * mean([max p_weak >= confidence] * CE(z_strong, argmax p_weak))`.

    Departures: the strong view is dazoo's (crop, flip, rotation, colour), not RandAugment. A step has as many
    target images as source images, not seven times as many, and there is no moving average of the weights.
    With a frozen trunk the weak view is the plain image, and the strong one is one of `--cached-views`.
    """

    config: FixMatchConfig
    needs = Needs(target_views=("weak", "strong"))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, weak, strong = self.joint(batch.source.inputs, *batch.target.views)
        yield {
            "source": F.cross_entropy(source.logits, batch.source.labels),
            "consistency": self.config.weight * consistency_loss(weak.logits, strong.logits, self.config.confidence),
        }

"""CDAN."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import AdversarialConfig, Discriminator, domain_loss, reverse_gradient
from dazoo_plugin_parts.functions import certainty_weights
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, Needs, Updates, ramp

_WIDEST_FULL_MAP = 4096


class CDANConfig(AdversarialConfig):
    entropy: bool = Field(default=False, description="Weight each image by the certainty of its prediction (CDAN+E).")
    map: Literal["auto", "full", "randomized"] = Field(
        default="auto", description="How features meet predictions; auto is full up to 4096 products."
    )
    random_width: int = Field(default=1024, gt=0, description="The width of the randomized map.")


def full_map(features: Tensor, probabilities: Tensor) -> Tensor:
    """Each row's outer product, `(n, classes * d)`."""
    return (probabilities[:, :, None] * features[:, None, :]).flatten(1)


class RandomizedMap(nn.Module):
    """`(f A) * (p B) / sqrt(width)`, with `A` and `B` drawn once and never trained."""

    of_features: Tensor
    of_classes: Tensor

    def __init__(self, features: int, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("of_features", torch.randn(features, width))
        self.register_buffer("of_classes", torch.randn(classes, width))

    def forward(self, features: Tensor, probabilities: Tensor) -> Tensor:
        return (features @ self.of_features) * (probabilities @ self.of_classes) / math.sqrt(self.of_classes.shape[1])


class CDAN(Method):
    """Long et al., "Conditional Adversarial Domain Adaptation", NeurIPS 2018.

    DANN whose discriminator reads the product of features and detached predictions.

    Departures, all as in TLlib: the discriminator has batch norm in place of dropout, and entropy weights
    are detached and scaled over both domains together.
    """

    config: CDANConfig
    needs = Needs(trainable_features=True)
    variants = {"entropy": {"entropy": True}, "randomized": {"map": "randomized"}}

    def build(self) -> None:
        super().build()
        config, classes = self.config, len(self.task.classes)
        randomized = config.map == "randomized" or (config.map == "auto" and classes * self.width > _WIDEST_FULL_MAP)
        self.map = RandomizedMap(self.width, classes, config.random_width) if randomized else full_map
        self.discriminator: nn.Module = Discriminator(
            config.random_width if randomized else classes * self.width, config.discriminator
        )

    def transfer_loss(self, features: Tensor, logits: Tensor, strength: float) -> Tensor:
        """The domain loss of source rows followed by as many target rows."""
        probabilities = logits.detach().softmax(dim=1)
        verdicts = self.discriminator(self.map(reverse_gradient(features, strength), probabilities))
        return domain_loss(verdicts, certainty_weights(probabilities) if self.config.entropy else None)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        logits = self.classify(features)
        yield {
            "source": F.cross_entropy(logits[: len(batch.source)], batch.source.labels),
            "domain": self.config.weight * self.transfer_loss(features, logits, ramp(ctx.progress)),
        }

"""What the methods with one discriminator share."""

import torch
from dazoo_plugin_parts.adversarial import AdversarialConfig, Discriminator, reverse_gradient
from torch import Tensor

from dazoo_core import Method, Needs


class Adversarial(Method):
    """The standard network and DANN's discriminator on its features."""

    config: AdversarialConfig
    needs = Needs(trainable_features=True)

    def build(self) -> None:
        super().build()
        self.discriminator = Discriminator(self.width, self.config.discriminator)

    def verdicts(self, source: Tensor, target: Tensor, reversal: float | None = None) -> Tensor:
        """The `(2n, 1)` domain logits of both domains' features, behind a gradient reversal if one is given."""
        features = torch.cat([source, target])
        return self.discriminator(features if reversal is None else reverse_gradient(features, reversal))

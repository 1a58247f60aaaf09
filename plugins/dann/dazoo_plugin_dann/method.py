"""DANN."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import AdversarialConfig, Discriminator, domain_loss, reverse_gradient

from dazoo_core import Batch, Context, Method, Needs, Updates, ramp


class DANN(Method):
    """Ganin et al., "Domain-Adversarial Training of Neural Networks", JMLR 2016.

    `CE(z_s, y) + weight * BCE(D(R(f)), domain)`, where `R` reverses the gradient with a strength that
    ramps from 0 to 1 over the run.

    Departures: the neck and the discriminator have batch norm, as in TLlib.
    """

    config: AdversarialConfig
    needs = Needs(trainable_features=True)

    def build(self) -> None:
        super().build()
        self.discriminator = Discriminator(self.width, self.config.discriminator)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        features = reverse_gradient(torch.cat([source.features, target.features]), ramp(ctx.progress))
        yield {
            "source": F.cross_entropy(source.logits, batch.source.labels),
            "domain": self.config.weight * domain_loss(self.discriminator(features)),
        }

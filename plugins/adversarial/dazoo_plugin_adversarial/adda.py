"""ADDA."""

import copy
from collections.abc import Mapping, Sequence

import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import AdversarialConfig, domain_loss
from pydantic import Field
from torch import nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Stage, Update, Updates
from dazoo_plugin_adversarial.base import Adversarial


class ADDAConfig(AdversarialConfig):
    source_share: float = Field(default=0.5, gt=0, lt=1, description="The share of the steps that train on the source.")
    target_lr: float = Field(default=0.1, gt=0, description="The target encoder's learning rate, as a share of lr.")


class ADDA(Adversarial):
    """Tzeng et al., "Adversarial Discriminative Domain Adaptation", CVPR 2017.

    First train on the source, then freeze the head and a copy of the encoder. In turns, the discriminator
    learns to tell that copy's source features from the encoder's target features, and the encoder minimises
    `-weight * log D(f_t)`.

    Departures: the encoder ends in the standard neck, the discriminator is DANN's, and both stages use the
    standard SGD recipe.
    """

    config: ADDAConfig

    def build(self) -> None:
        super().build()
        self.source_encoder = copy.deepcopy(self._encoder()).requires_grad_(False)

    def _encoder(self) -> nn.Module:
        return nn.Sequential(self.backbone, self.neck)

    def stages(self) -> Sequence[Stage]:
        share = self.config.source_share
        return [Stage("source", share, target=False), Stage("adapt", 1 - share)]

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {
            "source": self.optimizer(self._encoder(), self.head),
            "target": self.optimizer(self._encoder(), lr=self.config.lr * self.config.target_lr),
            "discriminator": self.optimizer(self.discriminator),
        }

    def before_epoch(self, ctx: Context) -> None:
        if ctx.stage.target:
            self.source_encoder.load_state_dict(self._encoder().state_dict())

    def step(self, batch: Batch, ctx: Context) -> Updates:
        if not ctx.stage.target:
            yield Update({"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}, ["source"])
            return
        source, target = self.source_encoder.eval()(batch.source.inputs), self.embed(batch.target.inputs)
        yield Update({"domain": domain_loss(self.verdicts(source, target.detach()))}, ["discriminator"])
        _, on_target = self.verdicts(source, target).chunk(2)
        yield Update({"imitation": -self.config.weight * F.logsigmoid(on_target).mean()}, ["target"])

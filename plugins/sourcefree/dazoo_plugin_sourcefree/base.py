"""What the source-free methods share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch.nn.functional as F
from pydantic import Field
from torch import nn

from dazoo_core import Batch, Context, Method, MethodConfig, Stage, Update, Updates
from dazoo_core.settings import Setting


class SourceFreeConfig(MethodConfig):
    smoothing: float = Field(default=0.0, ge=0, lt=1, description="Label smoothing on the source.")


class SourceFree(Method):
    """Trains on the source, unless `--start` gives a saved run, and then adapts on the target alone."""

    config: SourceFreeConfig
    settings: ClassVar[tuple[Setting, ...]] = ("source-free",)

    def target_stages(self) -> Sequence[Stage]:
        """The stages after the source's, whose share is 1."""
        raise NotImplementedError

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        """One step on the target."""
        raise NotImplementedError

    def stages(self) -> Sequence[Stage]:
        return [Stage("source", target=False), *self.target_stages()]

    def step(self, batch: Batch, ctx: Context) -> Updates:
        if ctx.stage.source:
            logits = self(batch.source.inputs)
            loss = F.cross_entropy(logits, batch.source.labels, label_smoothing=self.config.smoothing)
            yield Update({"source": loss}, ["all"])
        else:
            yield from self.adapt(batch, ctx)

    def batch_norms(self) -> list[Any]:
        """The backbone's and the neck's."""
        in_neck = (layer for layer in self.neck.modules() if isinstance(layer, nn.BatchNorm1d))
        return [*self.backbone.batch_norms(), *in_neck]

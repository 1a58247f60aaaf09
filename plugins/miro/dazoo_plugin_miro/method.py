"""MIRO."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
import torch.nn.functional as F
from dazoo_plugin_generalization.mixstyle import channel_axis
from dazoo_plugin_generalization.recipe import DomainBedConfig, DomainBedMethod
from dazoo_plugin_parts.modes import without_dropout, without_tracking
from dazoo_plugin_parts.teacher import Teacher
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Needs, NotApplicableError, Updates
from dazoo_core.config import height_width

# The authors' values: a variance starts at 0.1, never falls below 1e-5, and four stages are compared.
_FIRST_VARIANCE, _LEAST_VARIANCE, _STAGES = 0.1, 1e-5, 4


class MIROConfig(DomainBedConfig):
    lr: float = Field(default=3e-4, gt=0)
    weight: float = Field(default=0.01, ge=0, description="The weight of the pull towards the pre-trained features.")


def gaussian_misfit(maps: Tensor, pretrained: Tensor, variances: Tensor) -> Tensor:
    """`mean((h - h0)^2 / variance + log variance) / 2` for each image.

    Args:
        maps: `(n, ..., channels)`, a stage's outputs.
        pretrained: The same from the pre-trained weights.
        variances: `(channels,)`.

    Returns:
        `(n,)` values, which may be negative.
    """
    squared = (maps - pretrained).square().reshape(len(maps), -1, len(variances)).mean(1, dtype=variances.dtype)
    return (squared / variances + variances.log()).mean(1) / 2


class MIRO(DomainBedMethod):
    """Cha et al., "Domain Generalization by Mutual-Information Regularization with Pre-trained Models", ECCV 2022.

    `CE(z, y) + weight * sum of gaussian_misfit` over the stem and four evenly spaced stages, against a frozen copy of
    the pre-trained backbone, which is not saved. Each channel's variance is learnt at ten times the backbone's rate.
    A pre-trained backbone's batch-norm statistics are frozen. It gains most from a strongly pre-trained backbone.

    Departures: the standard neck, which learns at ten times the backbone's rate as the head does, and 32 images
    a step, not 32 a source. `weight` is the paper's for PACS; it has 0.1 for Office-Home and 1 for CLIP.
    """

    config: MIROConfig
    needs = Needs(target=False, pixels=True, inner_layers=True)

    def build(self) -> None:
        super().build()
        backbone, size = self.backbone, self.task.size
        backbone.frozen_batch_norm |= backbone.pretrained
        self.pretrained = Teacher(backbone.parameters())
        with torch.no_grad(), self._recording() as maps:
            backbone.eval().layers(torch.zeros(1, 3, *height_width(size)))
        start = math.log(math.expm1(_FIRST_VARIANCE - _LEAST_VARIANCE))  # the inverse of softplus
        self.spreads = nn.ParameterList(torch.full(stage.shape[-1:], start) for stage in maps)

    def step(self, batch: Batch, ctx: Context) -> Updates:
        with self.pretrained.acting(), without_dropout(self), without_tracking(self), self._recording() as pretrained:
            self.backbone(batch.source.inputs)
        with self._recording() as maps:
            logits = self(batch.source.inputs)
        variances = (F.softplus(spread) + _LEAST_VARIANCE for spread in self.spreads)
        misfits = torch.stack(list(map(gaussian_misfit, maps, pretrained, variances))).sum(0)
        yield {
            "source": F.cross_entropy(logits, batch.source.labels),
            "misfit": self.config.weight * ctx.gather(misfits).mean(),
        }

    @contextmanager
    def _recording(self) -> Iterator[list[Tensor]]:
        """Collects the stem's and the chosen stages' outputs, with their channels last."""
        stages, maps = self.backbone.stages, []

        def keep(stage: nn.Module, values: object) -> None:
            values = values[0] if isinstance(values, tuple) else values
            if not (isinstance(values, Tensor) and values.ndim in (2, 3, 4)):
                raise NotApplicableError("miro needs maps or tokens between the backbone's stages. Use a ResNet.")
            channels = channel_axis(values, stage, self.task.size) if values.ndim > 2 else -1
            maps.append(values.movedim(channels, -1).clone())  # a copy, since the next layer may work in place

        chosen = sorted({math.ceil(len(stages) * part / _STAGES) - 1 for part in range(1, _STAGES + 1)})
        with ExitStack() as hooks, torch.compiler.set_stance("force_eager"):
            hooks.enter_context(stages[0].register_forward_pre_hook(keep))
            for number in chosen:
                hooks.enter_context(stages[number].register_forward_hook(lambda stage, _, out: keep(stage, out)))
            yield maps

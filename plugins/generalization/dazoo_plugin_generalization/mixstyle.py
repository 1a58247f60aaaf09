"""MixStyle."""

import functools
import math
from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import Batch, Context, Method, MethodConfig, Needs, NotApplicableError, Updates
from dazoo_core.config import Size, height_width
from dazoo_core.nn import gather, share


class MixStyleConfig(MethodConfig):
    probability: float = Field(default=0.5, gt=0, le=1, description="How often each place mixes a batch.")
    alpha: float = Field(default=0.1, gt=0, description="An image keeps a Beta(alpha, alpha) share of its own style.")
    places: int = Field(default=3, gt=0, description="Mix before at most this many trainable stages.")


def mix_styles(maps: Tensor, partners: Tensor, kept: Tensor) -> Tensor:
    """Give each row of `(n, channels, ...)` maps a mix of its own channel means and deviations and a partner's.

    `maps` is this process's share. `partners` and `kept`, the share of its own style, cover the whole batch.
    """
    precise = maps.detach().to(torch.promote_types(maps.dtype, torch.float32))
    variance, mean = torch.var_mean(precise, dim=tuple(range(2, maps.ndim)), correction=0, keepdim=True)
    old_styles = torch.stack([mean, (variance + 1e-6).sqrt()], dim=1)
    styles = gather(old_styles)
    kept = kept.to(styles).view(-1, *[1] * maps.ndim)
    new_mean, new_deviation = share(styles[partners.to(styles.device)].lerp(styles, kept)).unbind(1)
    scale = new_deviation / old_styles[:, 1]
    return torch.addcmul(new_mean - mean * scale, maps, scale).to(maps.dtype)


def channel_axis(maps: Tensor, stage: nn.Module, size: Size) -> int:
    """Tokens and Swin's maps have their channels last. Maps have the images' shape, which mostly tells axes apart."""
    if maps.ndim == 3:
        return -1
    (_, first, middle, last), (height, width) = maps.shape, height_width(size)
    if_first, if_last = (abs(math.log(a * width / (b * height))) for a, b in ((middle, last), (first, middle)))
    if if_first == if_last:
        return 1 if any(isinstance(layer, nn.Conv2d) for layer in stage.modules()) else -1
    return 1 if if_first < if_last else -1


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _mix(config: MixStyleConfig, size: Size, stage: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    maps, *others = inputs
    if not (isinstance(maps, Tensor) and maps.ndim in (3, 4)):
        raise NotApplicableError("mixstyle needs maps or tokens between the backbone's stages. Use a ResNet.")
    if torch.rand(()) >= config.probability:
        return inputs
    count, axis = len(gather(maps.new_zeros(len(maps)))), channel_axis(maps, stage, size)
    kept = torch.distributions.Beta(config.alpha, config.alpha).sample((count,))
    return mix_styles(maps.movedim(axis, 1), torch.randperm(count), kept).movedim(1, axis), *others


def _mix_in_training(config: MixStyleConfig, size: Size, stage: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return _mix(config, size, stage, inputs) if stage.training else inputs


class MixStyle(Method):
    """Zhou et al., "Domain Generalization with MixStyle", ICLR 2021.

    Trains as source-only does. After each of the backbone's first three stages, half of the batches have each
    image's channel means and deviations mixed with those of a random other image. It needs no domain labels.

    Departures: with `--tune N` it mixes the inputs of the first trainable stages. In a transformer the statistics
    are taken over tokens. The variance divides by the number of positions, not by one less.
    """

    config: MixStyleConfig
    settings = ("generalization",)
    needs = Needs(target=False, inner_layers=True)

    def build(self) -> None:
        super().build()
        stages = self.backbone.stages[1:] if self.task.tune in ("all", "lora") else self.backbone.stages
        if not stages:
            raise NotApplicableError("mixstyle acts between stages, and this backbone has only one. Use a ResNet.")
        for stage in stages[: self.config.places]:
            stage.register_forward_pre_hook(functools.partial(_mix_in_training, self.config, self.task.size))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}

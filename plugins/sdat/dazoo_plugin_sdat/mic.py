"""MIC."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import weighted_cross_entropy
from dazoo_plugin_parts.modes import without_dropout, without_tracking
from dazoo_plugin_parts.teacher import Teacher
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Needs, Updates
from dazoo_plugin_sdat.sdat import SDAT, Losses, SDATConfig

# ImageNet's mean colour, which most backbones normalise to zero.
_MASK_COLOUR = (0.485, 0.456, 0.406)


class MICConfig(SDATConfig):
    consistency: float = Field(default=1.0, ge=0, description="The weight of the loss on masked images.")
    cells: int = Field(default=4, gt=1, description="The mask is a grid with this many cells a side.")
    masked: float = Field(default=0.7, ge=0, lt=1, description="The probability that a cell is hidden.")
    jitter: float = Field(default=0.2, ge=0, lt=1, description="Changes brightness, contrast and saturation before.")
    teacher: float = Field(default=0.9, ge=0, lt=1, description="The momentum of the teacher's moving average.")


def mask_cells(images: Tensor, hidden: Tensor) -> Tensor:
    """Paint over the cells of `(n, 3, height, width)` images that `(n, cells, cells)` booleans mark."""
    mask = F.interpolate(hidden[:, None].to(images), images.shape[2:]).bool()
    return torch.where(mask, images.new_tensor(_MASK_COLOUR).view(1, 3, 1, 1), images)


def jitter_colours(images: Tensor, factors: Tensor) -> Tensor:
    """Multiply each image's brightness, contrast and saturation by its row of `(n, 3)` factors."""
    brightness, contrast, saturation = factors.to(images).T[..., None, None, None]
    grey = images.mean(1, keepdim=True)
    coloured = grey.lerp(images, saturation)
    return (brightness * grey.mean((2, 3), keepdim=True).lerp(coloured, contrast)).clamp(0, 1)


class MIC(SDAT):
    """Hoyer et al., "MIC: Masked Image Consistency for Context-Enhanced Domain Adaptation", CVPR 2023.

    SDAT with one more task loss: `CE(z of a masked target image, the teacher's class for the whole image)`. The
    teacher is a moving average of the weights. It uses the batch's statistics and no dropout, and is not saved.
    As in the authors' code, the teacher's confidence weights the images in the ascent, and not in the descent.

    Departures: those of `sdat`. Every masked image has its colours jittered, and none is blurred; the authors'
    code tosses one coin for each per run. Hidden cells take ImageNet's mean colour, and masked images do not count
    towards batch norm's running statistics.
    """

    config: MICConfig
    needs = Needs(pixels=True)
    variants = {}

    def build(self) -> None:
        super().build()
        self.teacher = Teacher(weight for part in (self.backbone, self.neck, self.head) for weight in part.parameters())

    def step(self, batch: Batch, ctx: Context) -> Updates:
        config, count = self.config, len(batch.target)
        self.teacher.follow(min(1 - 1 / (ctx.step + 1), config.teacher))
        with self.teacher.acting(), without_dropout(self), without_tracking(self):
            confidence, pseudo_labels = self(batch.target.inputs).softmax(1).max(1)
        factors = ctx.share(1 + config.jitter * (2 * torch.rand(count, 3) - 1))
        hidden = ctx.share(torch.rand(count, config.cells, config.cells) < config.masked)
        masked = mask_cells(jitter_colours(batch.target.inputs, factors), hidden)

        def consistency(ascending: bool) -> Losses:
            with without_tracking(self):
                loss = weighted_cross_entropy(self(masked), pseudo_labels, confidence if ascending else 1.0)
            return {"consistency": config.consistency * loss}

        yield from self.smooth_step(batch, ctx, consistency)

"""What the clustering methods share."""

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from dazoo_core import DazooError, Method, MethodConfig, NotApplicableError


class ClusteringConfig(MethodConfig):
    neck: int = Field(default=0, ge=0, description="The width of a dense block before the head; 0 for none.")
    sobel: bool | Literal["auto"] = Field(
        default="auto", description="Show the backbone only edges. auto does so when it trains from scratch."
    )


def edges(images: Tensor) -> Tensor:
    """Sobel's two derivatives of `(n, 3, h, w)` images' brightness, as images about mid-grey with a blank channel."""
    grey = F.pad(images.mean(1, keepdim=True), (1, 1, 1, 1), mode="replicate")
    across, down = grey[..., 2:] - grey[..., :-2], grey[..., 2:, :] - grey[..., :-2, :]
    across = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    down = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    stacked = torch.cat([across, down, torch.zeros_like(down)], dim=1)
    return (0.5 + stacked / 8).contiguous(memory_format=torch.channels_last)


class Clustering(Method):
    """A method whose classes are clusters. From scratch it sees edges, or it would cluster by colour."""

    config: ClusteringConfig
    settings = ("clustering",)

    def build(self) -> None:
        clusters, images, pixels = len(self.task.classes), self.task.target_images, self.task.tune in ("all", "lora")
        if clusters > images:
            raise DazooError(f"The target's {images} images cannot fill {clusters} clusters. Lower --clusters.")
        if self.config.sobel is True and not pixels:
            raise NotApplicableError("sobel works on pixels, so it cannot use a frozen trunk. Use --tune all.")
        self.sobel = pixels and not self.backbone.pretrained if self.config.sobel == "auto" else self.config.sobel

    def embed(self, inputs: Tensor) -> Tensor:
        return super().embed(edges(inputs) if self.sobel else inputs)

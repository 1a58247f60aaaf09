"""The networks that transform images.

They run before the backbone, on one process's share of a batch, so each normalises every image by itself.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dazoo_core.config import Size, height_width

_BLOCKS = 3

Norm = Callable[[int], nn.Module]


def _whole_image_norm(width: int) -> nn.Module:
    return nn.GroupNorm(1, width, affine=False)


def _convolution(inputs: int, outputs: int, norm: Norm, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, padding_mode="reflect", bias=False)
    nn.init.normal_(layer.weight, std=0.02)
    return nn.Sequential(layer, norm(outputs))


class _Residual(nn.Module):
    def __init__(self, width: int, norm: Norm) -> None:
        super().__init__()
        self.change = nn.Sequential(_convolution(width, width, norm), nn.ReLU(), _convolution(width, width, norm))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.change(maps)


class DoTNet(nn.Sequential):
    """From `(n, 3, h, w)` images to perturbations of that shape, in [-1, 1]."""

    def __init__(self, width: int) -> None:
        last = nn.Conv2d(width, 3, 1)
        nn.init.normal_(last.weight, std=0.02)
        nn.init.zeros_(last.bias)  # type: ignore[arg-type]
        super().__init__(
            _convolution(3, width, nn.InstanceNorm2d),
            nn.ReLU(),
            *(_Residual(width, nn.InstanceNorm2d) for _ in range(_BLOCKS)),
            _convolution(width, width, nn.InstanceNorm2d, kernel=1),
            nn.ReLU(),
            last,
            nn.Tanh(),
        )


class Localiser(nn.Sequential):
    """From `(n, 3, size, size)` images to `(n, 2, 2)` matrices with entries in [-1, 1]. They start at `tanh(I)`."""

    def __init__(self, width: int, size: Size) -> None:
        layers: list[nn.Module] = [_convolution(3, width, _whole_image_norm, stride=2), nn.ReLU()]
        sides = [math.ceil(side / 2) for side in height_width(size)]
        for _ in range(_BLOCKS):
            if min(sides) > 1:  # one pixel cannot be padded by reflection
                layers += [_Residual(width, _whole_image_norm), nn.MaxPool2d(2, ceil_mode=True)]
                sides = [math.ceil(side / 2) for side in sides]
        last = nn.Linear(width * math.prod(sides), 4)
        nn.init.zeros_(last.weight)
        nn.init.eye_(last.bias.view(2, 2))
        super().__init__(*layers, nn.Flatten(), last, nn.Tanh(), nn.Unflatten(1, (2, 2)))


def warp(images: Tensor, matrices: Tensor) -> Tensor:
    """Resample each image through its `(2, 2)` matrix, about the centre."""
    without_shift = torch.cat([matrices, torch.zeros_like(matrices[:, :, :1])], dim=2)
    grid = F.affine_grid(without_shift, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, align_corners=False)

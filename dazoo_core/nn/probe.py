"""A fixed image that shows what a network does, whatever its code looks like."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dazoo_core.sizes import Size, height_width

_PROJECTIONS = 6


class Behaviour(NamedTuple):
    """A summary of a network's output on the fixed image. It changes with, say, the pooling."""

    shape: tuple[int, ...]
    values: tuple[float, ...]
    """The logarithm of the output's length, then projections of its direction. Processors agree to about 1e-5."""


def probe_images(count: int, size: Size) -> Tensor:
    """`(count, 3, height, width)` values in [0, 1]: a ramp under fine waves, so that no two patches are alike."""
    height, width = height_width(size)
    ramp = torch.linspace(0, 1, count * 3 * height * width, dtype=torch.float64, device="cpu")
    return (ramp * (0.75 + 0.25 * (ramp**2 * height * width).sin())).view(count, 3, height, width).float()


@torch.no_grad()
def behaviour(network: nn.Module, size: Size) -> Behaviour:
    """Run a network, which must be in evaluation mode, on the fixed image."""
    output = network(probe_images(1, size).to(next(network.parameters(), torch.empty(0))))[0].cpu().double()
    length, places = output.norm().clamp(min=1e-30), torch.arange(1, output.numel() + 1).double()
    projections = [(places**2 * number).sin() @ output.flatten() / length for number in range(1, _PROJECTIONS + 1)]
    return Behaviour(tuple(output.shape), tuple(torch.stack([length.log(), *projections]).tolist()))

"""The fastest route for a frozen network that agrees with plain PyTorch on real images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core.config import height_width
from dazoo_core.nn import Engine, Forward
from dazoo_core.plugins import optional_extension

HEAVY_NETWORK = 1e11
"""Weights x pixels from which a lower precision is worth having: ResNet-18 at 112 px has a little more."""
LARGE_JOB = 1e14
"""Weights x pixels x images from which converting a network repays its seconds: about 85 images for ResNet-50."""
LEAST_COSINE = 0.999
"""bf16 usually keeps 0.9997, and a wrong conversion or an overflow far less."""
_CHECKED_IMAGES = 8
"""Enough for their mean to stand for what all images share. Each costs a slow pass."""
_FP32_ROUNDING = 1e-8
"""Two orders of fp32 arithmetic differ by a smaller squared error than this."""


@dataclass(frozen=True)
class FastEngine(Engine):
    """Uses bf16 on a GPU, and on a CPU what the extension `convert_network` makes of the network."""

    _converted: dict[torch.dtype, Forward | None] = field(default_factory=dict, init=False)
    _trusted: list[Forward] = field(default_factory=list, init=False)

    @property
    def lower_type(self) -> torch.dtype | None:
        """It does not depend on a job's size, so an image has the same features alone as in its run."""
        gains = self.device.type == "cuda" or (self.device.type == "cpu" and optional_extension("convert_network"))
        return self.precision.training if gains and self._work >= HEAVY_NETWORK else None

    def for_job(self, images: int) -> Forward:
        """The route is chosen on the first images that it is given, so a job that is cached costs nothing."""
        chosen: list[Forward] = []

        def forward(block: Tensor) -> Tensor:
            if not chosen:
                chosen.append(self._choose(images, block[:_CHECKED_IMAGES]))
            return chosen[0](block)

        return forward

    @cached_property
    def _work(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters()) * math.prod(height_width(self.size))

    def _choose(self, images: int, sample: Tensor) -> Forward:
        expected = None
        for route in self._routes(images, sample):
            if route in self._trusted:
                return route
            expected = self.in_torch(None, sample) if expected is None else expected
            if agree(route(sample), expected):
                # Whether bf16 suffices depends on how alike a job's images are. A right graph is right for all.
                if route is self._converted.get(self.precision.dtype) and len(sample) == _CHECKED_IMAGES:
                    self._trusted.append(route)
                return route
        return super().for_job(images)

    def _routes(self, images: int, example: Tensor) -> Iterator[Forward]:
        """The routes to try, fastest first."""
        lower, imposed = self.lower_type, self.precision.evaluation
        if self.device.type == "cuda" and lower and not imposed:
            yield from (partial(self.in_torch, dtype) for dtype in (lower, torch.float16))  # as fast, and finer
        if self.device.type == "cpu" and (convert := optional_extension("convert_network")):
            repays = self._work * images >= LARGE_JOB or self.precision.dtype in self._converted
            for dtype in filter(None, (lower, self.precision.dtype if repays and not imposed else None)):
                if dtype not in self._converted:
                    self._converted[dtype] = convert(self.network, example, dtype)
                if route := self._converted[dtype]:
                    yield route


def agree(found: Tensor, expected: Tensor) -> bool:
    """Whether outputs keep `LEAST_COSINE` with the expected ones, also without what all the images share."""
    if found.shape != expected.shape:
        return False
    found, expected = found.flatten(1), expected.flatten(1)
    error = float((found - expected).square().sum() / expected.square().sum())
    if error < _FP32_ROUNDING:
        return True
    # A cosine of 1 - x is a squared error of 2x, which also sees a wrong length.
    if not error <= 2 * (1 - LEAST_COSINE):
        return False
    centred = F.cosine_similarity(found - found.mean(0), expected - expected.mean(0)).mean()
    return len(found) == 1 or bool(centred >= LEAST_COSINE)

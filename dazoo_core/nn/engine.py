"""Running a frozen network: in plain PyTorch, or by a faster route that has been checked against it."""

import copy
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dazoo_core.files import digest
from dazoo_core.nn.kernels import channels_last
from dazoo_core.nn.probe import Behaviour, behaviour
from dazoo_core.nn.state import state_digest
from dazoo_core.plugins.extensions import optional_extension
from dazoo_core.sizes import Size, height_width

Forward = Callable[[Tensor], Tensor]

LARGE_JOB = 1e14
"""Weights x pixels x images from which converting a network repays its seconds: about 85 images for ResNet-50."""
LEAST_COSINE = 0.999
_CHECKED_IMAGES = 8


@dataclass(frozen=True)
class Precision:
    """The type of weights, and the types that the backbone computes in, if lower."""

    dtype: torch.dtype = torch.float32
    training: torch.dtype | None = None
    """A large job of a frozen network uses this type too, if its results pass the check."""
    evaluation: torch.dtype | None = None


@dataclass(frozen=True)
class Engine:
    """Maps `(n, 3, height, width)` images on a device to a frozen network's outputs."""

    network: nn.Module
    size: Size
    device: torch.device
    precision: Precision
    _converted: dict[torch.dtype, Forward | None] = field(default_factory=dict, init=False)

    @property
    def block_size(self) -> int:
        """How many images to run at once. On a CPU, more would leave its caches."""
        usual = max(16, 2 * torch.get_num_threads()) if self.device.type == "cpu" else 128
        return max(2, min(512, usual * 224**2 // math.prod(height_width(self.size))))

    @cached_property
    def behaviour(self) -> Behaviour:
        """The network's output on a fixed image."""
        return behaviour(self.network, self.size)

    @cached_property
    def weights_digest(self) -> str:
        """A hash of the network's weights."""
        return state_digest(self.network)

    @cached_property
    def _identity(self) -> str:
        layers = re.sub(r"0x[0-9a-f]+", "", str(self.network))  # addresses differ in each process
        rounded = [round(100 * value) for value in self.behaviour.values]  # processors differ by far less
        return digest(self.weights_digest, layers, rounded, self.size, self.device.type)

    def job_digest(self, images: int) -> str:
        """A hash of what a job of that many images computes, and of where and how precisely."""
        return digest(self._identity, self.precision.dtype, self.precision.evaluation, self._lower_type(images))

    def for_job(self, images: int, run_images: int = 0) -> Forward:
        """The forward pass for a job: the fastest that agrees with plain PyTorch on the first images it is given.

        A saved model computes as precisely as its run did, whose target had `run_images`.
        """
        plain, chosen = partial(self._in_torch, self.precision.evaluation), list[Forward]()

        def forward(block: Tensor) -> Tensor:
            if not chosen:
                sample, routes = block[:_CHECKED_IMAGES], self._faster(images, run_images, block)
                chosen.append(next((way for way in routes if agree(way(sample), self._in_torch(None, sample))), plain))
            return chosen[0](block)

        return forward

    def _is_large(self, images: int) -> bool:
        weights = sum(weight.numel() for weight in self.network.parameters())
        return weights * math.prod(height_width(self.size)) * images >= LARGE_JOB

    def _lower_type(self, images: int) -> torch.dtype | None:
        gains = self.device.type == "cuda" or optional_extension("convert_network")
        return self.precision.training if gains and self._is_large(images) else None

    def _faster(self, images: int, run_images: int, example: Tensor) -> Iterator[Forward]:
        lower, imposed = self._lower_type(max(images, run_images)), self.precision.evaluation
        if self.device.type == "cuda" and lower and not imposed:
            yield from (partial(self._in_torch, dtype) for dtype in (lower, torch.float16))  # as fast, and finer
        if self.device.type == "cpu" and (convert := optional_extension("convert_network")):
            full = self.precision.dtype if self._is_large(images) and not imposed else None
            for dtype in filter(None, (lower, full)):
                if dtype not in self._converted:
                    self._converted[dtype] = convert(self.network, example, dtype)
                yield from filter(None, [self._converted[dtype]])

    @torch.no_grad()
    def _in_torch(self, lower: torch.dtype | None, images: Tensor) -> Tensor:
        with torch.autocast(self.device.type, lower, enabled=lower is not None):
            return self._placed(images).to(self.precision.dtype)

    @cached_property
    def _placed(self) -> nn.Module:
        return channels_last(copy.deepcopy(self.network).to(self.device, self.precision.dtype))


def agree(found: Tensor, expected: Tensor) -> bool:
    """Whether outputs keep `LEAST_COSINE` with the expected ones, also without what all the images share."""
    if found.shape != expected.shape:
        return False
    found, expected = found.flatten(1), expected.flatten(1)
    error = float((found - expected).square().sum() / expected.square().sum())
    centred = F.cosine_similarity(found - found.mean(0), expected - expected.mean(0)).mean()
    # A cosine of 1 - x is a squared error of 2x. Below 1e-8 there is only fp32's rounding.
    return error < 1e-8 or (error <= 2 * (1 - LEAST_COSINE) and (len(found) == 1 or bool(centred >= LEAST_COSINE)))

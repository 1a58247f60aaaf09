"""Running a frozen network in plain PyTorch. The extension `fast_engine` adds routes that are checked against it."""

import copy
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from dazoo_core.files import digest
from dazoo_core.nn.probe import Behaviour, behaviour
from dazoo_core.nn.state import state_digest
from dazoo_core.sizes import Size, height_width

Forward = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Precision:
    """The type of weights, and the types that the backbone computes in, if lower."""

    dtype: torch.dtype = torch.float32
    training: torch.dtype | None = None
    """A heavy frozen network uses this type too, if its results pass the check."""
    evaluation: torch.dtype | None = None


@dataclass(frozen=True)
class Engine:
    """Maps `(n, 3, height, width)` images on a device to a frozen network's outputs."""

    network: nn.Module
    size: Size
    device: torch.device
    precision: Precision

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
    def digest(self) -> str:
        """A hash of what it computes, and of where and how precisely."""
        layers = re.sub(r"0x[0-9a-f]+", "", str(self.network))  # addresses differ in each process
        rounded = [round(100 * value) for value in self.behaviour.values]  # processors differ by far less
        types = self.precision.dtype, self.precision.evaluation, self.lower_type
        return digest(self.weights_digest, layers, rounded, self.size, self.device.type, *types)

    @property
    def lower_type(self) -> torch.dtype | None:
        """The type that a faster route may compute in. Plain PyTorch has no such route."""
        return None

    def for_job(self, images: int) -> Forward:
        """The forward pass for a job of that many images."""
        return partial(self.in_torch, self.precision.evaluation)

    @torch.no_grad()
    def in_torch(self, lower: torch.dtype | None, images: Tensor) -> Tensor:
        """PyTorch's outputs, in mixed precision if a lower type is given."""
        with torch.autocast(self.device.type, lower, enabled=lower is not None):
            return self._placed(images).to(self.precision.dtype)

    @cached_property
    def _placed(self) -> nn.Module:
        return channels_last(copy.deepcopy(self.network).to(self.device, self.precision.dtype))


def channels_last(module: nn.Module) -> nn.Module:
    """Lay the convolutions' weights out channels-last, in place."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return module

"""Several networks side by side on the same features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class Heads(nn.ModuleList):
    """Networks of one shape, each with its own weights: from `(n, d)` features to `(count, n, outputs)`."""

    def __init__(self, count: int, make: Callable[[], nn.Module]) -> None:
        super().__init__(make() for _ in range(count))

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([head(features) for head in self])

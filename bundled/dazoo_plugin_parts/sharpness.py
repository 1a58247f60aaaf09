"""Sharpness-aware minimisation (Foret et al., ICLR 2021), as a pair of ordinary updates."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer


class Ascent(Optimizer):
    """Moves weights uphill by a fixed distance, and back again just before another optimizer steps.

    As both moves are updates, the trainer averages and unscales both gradients.

    Args:
        weights: The weights to move. Their gradients count as one vector.
        radius: The length of the move.
        descent: The optimizer that applies the gradient taken uphill.

    Example:
        With `{"ascent": ascent, "descent": descent}` as the method's optimizers, a step is::

            yield Update({"first": loss()}, ["ascent"])
            yield Update({"second": loss()}, ["descent"])
            ascent.undo()
    """

    def __init__(self, weights: Iterable[Tensor], radius: float, descent: Optimizer) -> None:
        super().__init__([weight for weight in weights if weight.requires_grad], {"lr": 0.0})
        self._radius = radius
        self._before: list[tuple[Tensor, Tensor]] = []
        descent.register_step_pre_hook(lambda *_: self.undo())

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move the weights by `radius` along their gradient."""
        weights = [weight for weight in self.param_groups[0]["params"] if weight.grad is not None]
        # The small constant leaves the weights in place when the gradient is zero.
        scale = self._radius / (torch.nn.utils.get_total_norm([weight.grad for weight in weights]) + 1e-12)
        self._before = [(weight, weight.clone()) for weight in weights]
        for weight in weights:
            weight.addcmul_(weight.grad, scale)

    @torch.no_grad()
    def undo(self) -> None:
        """Put the weights back, unless they are. Call it after the descent too: fp16 skips one that overflows."""
        for weight, before in self._before:
            weight.copy_(before)
        self._before = []

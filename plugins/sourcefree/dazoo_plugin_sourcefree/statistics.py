"""Moving batch norm's running statistics towards a batch's, before they normalise it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from dazoo_core import Context


def merge_statistics(mean: Tensor, variance: Tensor, means: Tensor, variances: Tensor, weight: float) -> None:
    """Update a running mean and variance in place with a batch, given as `(n, channels)` values for each image."""
    between, batch_mean = torch.var_mean(means, dim=0, correction=0)
    variance.lerp_(between + variances.mean(0), weight).add_(weight * (1 - weight) * (batch_mean - mean).square())
    mean.lerp_(batch_mean, weight)


@contextmanager
def following_statistics(layers: Iterable[Any], weight: float, ctx: Context) -> Iterator[None]:
    """Have the first forward pass inside the block update the running statistics, over all processes.

    Args:
        layers: Batch norms in evaluation mode.
        weight: The batch's share in the new statistics.
        ctx: The step's context.
    """
    waiting = {layer for layer in layers if layer.track_running_stats}

    def measure(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        if layer not in waiting:
            return
        waiting.remove(layer)
        values = inputs[0].detach().to(layer.running_mean.dtype)
        variances, means = torch.var_mean(values.reshape(*values.shape[:2], -1), dim=2, correction=0)
        # The neck has the whole batch already. Gathering repeats its rows, which changes no statistic.
        merge_statistics(layer.running_mean, layer.running_var, ctx.gather(means), ctx.gather(variances), weight)

    with ExitStack() as hooks, torch.compiler.set_stance("force_eager"):
        for layer in waiting:
            hooks.enter_context(layer.register_forward_pre_hook(measure))
        yield

"""AdaBN."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from dazoo_core import Batch, Context, Needs, Stage, Updates
from dazoo_plugin_sourcefree.base import SourceFree


def merge_statistics(mean: Tensor, variance: Tensor, means: Tensor, variances: Tensor, weight: float) -> None:
    """Update a running mean and variance in place with a batch, given as each image's `(n, channels)` own."""
    between, batch_mean = torch.var_mean(means, dim=0, correction=0)
    variance.lerp_(between + variances.mean(0), weight).add_(weight * (1 - weight) * (batch_mean - mean).square())
    mean.lerp_(batch_mean, weight)


class AdaBN(SourceFree):
    """Li et al., "Revisiting Batch Normalization for Practical Domain Adaptation", arXiv 1603.04779.

    Trains as source-only does, or takes `--start RUN`. Then one pass over the target, on top of `--steps` and
    without gradients, replaces the mean and variance of every batch norm. Each batch is normalised with the
    statistics of all images so far, on all processes.

    Departures: none in the algorithm. `--freeze-bn` holds only while it trains on the source, and with
    `--tune N` the frozen trunk keeps its statistics.
    """

    needs = Needs(target_views=("plain",), batch_norm=True)

    def target_stages(self) -> Sequence[Stage]:
        # The empty last stage leaves one checkpoint to choose from: that of the whole pass.
        return [Stage("statistics", source=False, passes=1), Stage("done", share=0, source=False)]

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        def measure(layer: Any, inputs: tuple[Tensor, ...]) -> None:
            values = inputs[0].to(layer.running_mean.dtype)
            variances, means = torch.var_mean(values.reshape(*values.shape[:2], -1), dim=2, correction=0)
            # The neck has the whole batch already. Gathering repeats its rows, which changes no statistic.
            shares = ctx.gather(means), ctx.gather(variances)
            merge_statistics(layer.running_mean, layer.running_var, *shares, weight=1 / (ctx.step + 1))

        with ExitStack() as hooks, torch.no_grad(), torch.compiler.set_stance("force_eager"):
            for layer in self.batch_norms():
                if layer.track_running_stats:
                    hooks.enter_context(layer.register_forward_pre_hook(measure))
            self.eval().embed(batch.target.inputs)
        yield from ()

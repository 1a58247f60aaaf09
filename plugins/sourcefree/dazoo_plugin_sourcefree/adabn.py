"""AdaBN."""

from collections.abc import Sequence

import torch

from dazoo_core import Batch, Context, Needs, Stage, Updates
from dazoo_core.interfaces import Answer
from dazoo_plugin_sourcefree.base import SourceFree
from dazoo_plugin_sourcefree.statistics import following_statistics


class AdaBN(SourceFree):
    """Li et al., "Revisiting Batch Normalization for Practical Domain Adaptation", arXiv 1603.04779.

    Trains as source-only does, or takes `--start RUN`. Then one pass over the target, on top of `--steps` and
    without gradients, replaces the mean and variance of every batch norm. Each batch is normalised with the
    statistics of all images so far, on all processes. In the online setting that pass gives the answers.

    Departures: none in the algorithm. `--freeze-bn` holds only while it trains on the source, and with
    `--tune N` the frozen trunk keeps its statistics.
    """

    settings = ("source-free", "online")
    needs = Needs(target_views=("plain",), batch_norm=True)

    def target_stages(self) -> Sequence[Stage]:
        # The empty last stage leaves one checkpoint to choose from: that of the whole pass.
        return [Stage("statistics", source=False, passes=1), Stage("done", share=0, source=False, target=False)]

    def adapt(self, batch: Batch, ctx: Context) -> Updates:
        with torch.no_grad(), following_statistics(self.batch_norms(), 1 / (ctx.step + 1), ctx):
            logits = self.eval()(batch.target.inputs)
        yield Answer(logits)

"""SWAD."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from dazoo_core import Batch, Context, Needs, Stage, Updates
from dazoo_plugin_generalization.recipe import DomainBedConfig, DomainBedMethod


class SWADConfig(DomainBedConfig):
    checks: int = Field(default=50, gt=0, description="How many times the validation loss is measured.")
    opening: int = Field(default=3, gt=0, description="The window opens at a loss that is the lowest of this many.")
    closing: int = Field(default=6, gt=0, description="It closes before this many high losses in a row.")
    tolerance: float = Field(default=1.3, ge=1, description="A loss is high above this multiple of the opening ones.")


def flat_window(losses: Sequence[float], opening: int, closing: int, tolerance: float) -> range:
    """The checks whose steps are averaged. It is never empty: near the end, the checks that remain decide."""
    start = next(at for at, loss in enumerate(losses) if not any(new < loss for new in losses[at : at + opening]))
    first = losses[start : start + opening]
    limit = tolerance * sum(first) / len(first)
    ends = (at for at in range(start + 1, len(losses)) if min(losses[at : at + closing]) > limit)
    return range(start, next(ends, len(losses)))


class SWAD(DomainBedMethod):
    """Cha et al., "SWAD: Domain Generalization by Seeking Flat Minima", NeurIPS 2021.

    Trains on the pooled sources, and returns the mean of the weights of every step in a window. The window
    opens when the loss on held-out source images stops falling, and closes when it stays high. It holds
    `closing + 1` more copies of the trainable weights while it trains.

    Departures: batch-norm statistics are averaged with the weights, not frozen; `--freeze-bn` freezes the
    backbone's. Training goes on to the last step after the window has closed. The recipe is DomainBed's, with
    the standard neck and 32 images a step, not 32 a source.
    """

    config: SWADConfig
    needs = Needs(target=False, validation=True)
    losses: Tensor
    recent: Tensor
    """For each check whose place is still open, in a ring: the sum of its steps' weights, then their count."""
    accepted: Tensor
    """The same sum over the earlier checks in the window."""

    def build(self) -> None:
        super().build()
        for name in ("losses", "recent", "accepted"):
            self.register_buffer(name, torch.zeros(0))

    def stages(self) -> Sequence[Stage]:
        return [Stage(epochs=self.config.checks, shortest_epoch=2), Stage("average", share=0)]

    def step(self, batch: Batch, ctx: Context) -> Updates:
        yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
        segment = self.recent[len(self.losses) % len(self.recent)]
        segment[:-1] += torch.cat([tensor.flatten() for tensor in self._averaged()])
        segment[-1] += 1

    def before_epoch(self, ctx: Context) -> None:
        ring, last = max(self.config.opening, self.config.closing), ctx.stage.name == "average"
        if not (ctx.step or last):
            self.accepted = self.losses.new_zeros(sum(tensor.numel() for tensor in self._averaged()) + 1)
            self.recent = self.accepted.repeat(ring, 1)
            return
        held_out = ctx.validation()
        assert held_out.labels is not None
        self.losses = torch.cat([self.losses, F.cross_entropy(held_out.values[1], held_out.labels)[None]])
        window = flat_window(self.losses.tolist(), self.config.opening, self.config.closing, self.config.tolerance)
        oldest = len(self.losses) - ring
        for check in range(max(oldest, 0), len(self.losses) if last else oldest + 1):
            if check in window:
                self.accepted += self.recent[check % ring]
            self.recent[check % ring] = 0
        if last:
            self._take_average()

    def _averaged(self) -> list[Tensor]:
        parts = (part.state_dict().values() for part in (self.backbone, self.neck, self.head))
        return [tensor for tensor in itertools.chain(*parts) if tensor.is_floating_point()]

    def _take_average(self) -> None:
        tensors = self._averaged()
        means = (self.accepted[:-1] / self.accepted[-1]).split([tensor.numel() for tensor in tensors])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view_as(tensor))
        self.recent, self.accepted = self.losses.new_zeros(0), self.losses.new_zeros(0)  # not for the saved model

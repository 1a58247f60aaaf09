"""Seconds for one DANN step on 32 + 32 images: in dazoo's trainer, in a bare loop, and in skada."""

import itertools
import statistics
import tempfile
import time
import warnings
from collections import OrderedDict
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any

import timm
import torch
from dazoo_plugin_dann.method import DANN
from torch import nn

import dazoo_core
from dazoo_core import Batch, Context, Updates, dense

WARM_UP_STEPS = 3


class _EnoughError(Exception):
    pass


def dazoo_step(
    rounds: int, steps: int, bare: bool = True, warm_up: int = WARM_UP_STEPS, batch: int = 32, **options: Any
) -> dict[str, float]:
    """The median seconds for a step of a real run, and for the same step on ready tensors.

    Each round is `steps` steps through the trainer and feed, then as many with nothing but the optimizer.
    """
    seconds: dict[str, list[float]] = {"trainer": [], "bare": []}
    marks = []

    def lap(name: str | None) -> None:
        if torch.cuda.is_initialized():
            with warnings.catch_warnings(action="ignore"):
                torch.cuda.synchronize()
        marks.append(time.perf_counter())
        if name:
            seconds[name].append((marks[-1] - marks[-2]) / steps)

    class Timed(DANN):
        def optimizers(self) -> Any:
            self.own = super().optimizers()
            return self.own

        def step(self, batch: Batch, ctx: Context) -> Updates:
            yield from super().step(batch, ctx)
            done = ctx.step + 1 - warm_up
            if done == 0:
                lap(None)
                if torch.cuda.is_initialized():
                    torch.cuda.set_sync_debug_mode("warn")
            elif done > 0 and done % steps == 0:
                lap("trainer")
                for _ in range(steps * bare):
                    losses: Any = next(super().step(batch, ctx))
                    reduce(add, losses.values()).backward()
                    self.own["all"].step()
                    self.own["all"].zero_grad()
                lap("bare")
                if done == rounds * steps:
                    raise _EnoughError

    with tempfile.TemporaryDirectory() as out, suppress(_EnoughError), warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        dazoo_core.train(method=Timed, batch=batch, checkpoint_seconds=1e6, out=out, **options)
    waits = sum("synchroniz" in str(warning.message) for warning in heard)
    return {name: statistics.median(own) for name, own in seconds.items()} | {"waits": waits}


def skada_step(backbone: str, size: int, steps: int) -> float:
    """The same networks in skada's deep DANN. It is given ready tensors, so it pays for no decoding."""
    from skada.deep import DANN
    from skorch.callbacks import Callback

    marks = []

    class Clock(Callback):
        def on_batch_end(self, *_: Any, **__: Any) -> None:
            marks.append(time.perf_counter())

    trunk: Any = timm.create_model(backbone, pretrained=True, num_classes=0)
    network = nn.Sequential(OrderedDict(trunk=trunk, neck=dense(trunk.num_features, 256), head=nn.Linear(256, 7)))
    critic = nn.Sequential(dazoo_core.Discriminator(256), nn.Sigmoid(), nn.Flatten(0))
    options = {"batch_size": 32, "max_epochs": 1, "train_split": None, "verbose": 0, "optimizer__momentum": 0.9}
    count = 64 * (WARM_UP_STEPS + steps)
    DANN(network, "neck", domain_classifier=critic, callbacks=[Clock()], **options).fit(
        torch.randn(count, 3, size, size).numpy(),
        (torch.arange(count) % 7).numpy(),
        sample_domain=torch.tensor([1, -2]).repeat(count // 2).numpy(),
    )
    return statistics.median(b - a for a, b in itertools.pairwise(marks[WARM_UP_STEPS - 1 :]))

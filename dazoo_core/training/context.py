"""The `ctx` that a method is handed. It holds the feeds, and the target's has no labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from dazoo_core.data.feed import Feed
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.step import Side, Stage, Sweep
from dazoo_core.nn import parallel
from dazoo_core.training.evaluation import sweep
from dazoo_core.training.updates import Updater


@dataclass(frozen=True)
class Feeds:
    """All the data that training can reach."""

    source: Feed | None
    target: Feed | None
    validation: Feed | None


@dataclass
class StepContext:
    """Implements `Context`."""

    _method: Method
    _feeds: Feeds
    _updater: Updater
    stage: Stage = field(default_factory=Stage)
    step: int = 0
    steps: int = 0
    epoch: int = 0

    @property
    def progress(self) -> float:
        return self.step / max(self.steps, 1)

    def gather(self, rows: Tensor) -> Tensor:
        return parallel.gather(rows)

    def share(self, rows: Tensor) -> Tensor:
        return parallel.share(rows)

    def feed(self, side: Side) -> Feed | None:
        """A side's feed, if this stage may read it."""
        if side == "source":
            return self._feeds.source if self.stage.source else None
        return self._feeds.target if self.stage.target else None

    def sweep(self, side: Side, function: Callable[[Tensor], Any] | None = None) -> Sweep:
        if (feed := self.feed(side)) is None:
            raise LookupError(f"The stage {self.stage.name!r} has no {side} images. See Needs and Stage.")
        if side == "target" and self._method.task.setting == "online":
            raise LookupError("A stream cannot be swept: its later images have not arrived. Use batch.target.")
        return self._sweep(feed, function)

    def validation(self) -> Sweep:
        if self._feeds.validation is None or not self.stage.source:
            raise LookupError("There are no held-out source images here. See Needs.validation.")
        return self._sweep(self._feeds.validation, None)

    def reset_optimizer(self, name: str) -> None:
        self._updater.reset(name)

    def _sweep(self, feed: Feed, function: Callable[[Tensor], Any] | None) -> Sweep:
        device = feed.plain.pipeline.device
        values = tuple(value.to(device) for value in sweep(self._method, feed.plain, function))
        labels = None if feed.labels is None else torch.tensor(feed.labels, device=device)
        return Sweep(values, torch.tensor(feed.domains, device=device), labels)

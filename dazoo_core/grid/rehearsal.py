"""What a method's step costs, found by taking a few on noise with a tiny stand-in for the backbone."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dazoo_core.interfaces.backbone import Encoder
from dazoo_core.interfaces.method import Method, Task
from dazoo_core.interfaces.step import Batch, LabelledRows, Rows, Stage, Sweep
from dazoo_core.run.plan import Plan
from dazoo_core.run.speed import count_flops, shortest_time
from dazoo_core.training.devices import cpu_threads, place, seeded
from dazoo_core.training.updates import Updater

_SIDE = 16
_BACKWARD_PASSES = 2


@dataclass(frozen=True)
class StepCost:
    """The mean step of a run."""

    passes: float
    """Images through the trainable backbone, where a backward pass counts as two forward ones."""
    seconds: float = 0.0
    """Necks, heads, losses and their optimizers."""
    pixel_flops: float = 0.0
    """The method's own convolutions on images."""
    backbones: int = 1
    """How many copies of the backbone it keeps."""
    own_bytes: int = 0
    """The size of its other weights."""


def step_cost(plan: Plan, width: int, device: torch.device) -> StepCost:
    """Rehearse the plan's method. One that cannot work on so little is taken to see each view once."""
    try:
        with seeded(0, device), cpu_threads(1 if plan.config.tune == "head" else None):
            return _Rehearsal(plan, width, device).cost()
    except Exception:
        views = len(plan.needs.source_views) + plan.needs.target * len(plan.needs.target_views)
        return StepCost(plan.batch * views * (1 + _BACKWARD_PASSES))


class _Rehearsal:
    """It is also the step's `Context`, over domains that are one batch long."""

    step, steps, epoch, progress = 1, 2, 0, 0.5

    def __init__(self, plan: Plan, width: int, device: torch.device) -> None:
        self._plan, self._device, self._tally = plan, device, Counter[str]()
        self.stage = Stage()
        count, sources, classes = plan.batch, len(plan.task.source.origins), plan.task.classes
        shape = (count, width) if plan.config.tune == "head" else (count, 3, _SIDE, _SIDE)
        indices = torch.arange(count, device=device)
        source, target = (
            tuple(torch.rand(shape, device=device) for _ in views or [None])
            for views in (plan.needs.source_views, plan.needs.target_views)
        )
        self._source = LabelledRows(source, indices, indices * sources // count, indices % len(classes))
        self._target = Rows(target, indices, torch.zeros_like(indices))
        task = Task(plan.config.setting, classes, sources, count, count * plan.needs.target, _SIDE, plan.config.tune)
        self._method: Method = plan.method.cls(self._stand_in(width), task, plan.method.config)
        place(self._method, device, torch.float32)
        self._updater = Updater(self._method, device, None)

    def cost(self) -> StepCost:
        stages = self._method.stages()
        whole, passes, seconds, flops = sum(stage.share for stage in stages) or 1, 0.0, 0.0, 0.0
        for self.stage in stages:
            self._method.train().before_epoch(self)
            if share := self.stage.share / whole:
                seconds += share * shortest_time(self._take_step, self._device)
                passes += share * self._tally["passes"]
                if self._plan.needs.pixels:
                    flops += share * count_flops(self._take_step).convolutions * (self._plan.size / _SIDE) ** 2
        encoders = [module for module in self._method.modules() if isinstance(module, Encoder)]
        own_bytes = state_bytes(self._method) - sum(map(state_bytes, encoders))
        return StepCost(passes, seconds, flops, len(encoders), own_bytes)

    def gather(self, rows: Tensor) -> Tensor:
        return rows

    share = gather

    def sweep(self, side: str, function: Callable[[Tensor], Any] | None = None) -> Sweep:
        rows, method = self._source if side == "source" else self._target, self._method
        with torch.no_grad():
            values = (function or (lambda inputs: method.joint(inputs)[0]))(rows.inputs)
        return Sweep((values,) if isinstance(values, Tensor) else values, rows.domains, getattr(rows, "labels", None))

    def validation(self) -> Sweep:
        return self.sweep("source")

    def reset_optimizer(self, name: str) -> None:
        """Momentum does not change what a step costs."""

    def _take_step(self) -> None:
        self._tally.clear()
        for update in self._method.step(Batch(self._source, self._target), self):
            self._updater.apply(update)

    def _stand_in(self, width: int) -> Encoder:
        if self._plan.config.tune == "head":
            return Encoder(nn.Identity(), width, [], True)
        tally = self._tally

        def count(module: nn.Module, inputs: Any, features: Tensor) -> None:
            rows = len(features)
            tally["passes"] += rows
            if features.requires_grad:
                features.register_hook(lambda _: tally.update(passes=_BACKWARD_PASSES * rows))

        stages = [nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)) for _ in range(4)]
        layers = nn.Sequential(nn.AdaptiveAvgPool2d(2), *stages, nn.Flatten(), nn.Linear(12, width))
        layers.register_forward_hook(count)
        return Encoder(layers, width, stages, True)


def state_bytes(module: nn.Module) -> int:
    """The size of a module's saved weights."""
    return sum(math.prod(tensor.shape) * tensor.element_size() for tensor in module.state_dict().values())

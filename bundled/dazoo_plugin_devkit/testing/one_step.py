"""Single steps of a method on a tiny network, to compare its losses and gradients with a paper's formulas."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from dazoo_core import Batch, Encoder, Method, Task, Update
from dazoo_core.interfaces import Answer, LabelledRows, Rows, Sweep

AnyMethod = TypeVar("AnyMethod", bound=Method)
_SIDE, _CHANNELS, _CLASSES, _STAGES = 4, 6, ("a", "b", "c"), 4


def tiny_images(count: int, seed: int = 0) -> Tensor:
    """Random images for `tiny_method`.

    Args:
        count: How many.
        seed: Another seed gives other images.

    Example:
        >>> tiny_images(8).shape
        torch.Size([8, 3, 4, 4])
    """
    return torch.rand(count, 3, _SIDE, _SIDE, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def tiny_method(cls: type[AnyMethod], task: Mapping[str, Any] = {}, **options: Any) -> AnyMethod:
    """A method for three classes in double precision, whose backbone has four stages and no batch norm.

    Args:
        cls: The method's class. Every call gives it the same first weights.
        task: Fields of its `Task` that differ from one source in its first setting, such as `{"sources": 2}`.
        options: Its options. `neck=0` makes each image's output independent of its batch.

    Example:
        >>> student, teacher = tiny_method(MyMethod, neck=0), tiny_method(MyMethod, neck=0)
    """
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        stages = [
            nn.Sequential(nn.Conv2d(inputs, _CHANNELS, 1), nn.GroupNorm(2, _CHANNELS), nn.Tanh())
            for inputs in (3, *[_CHANNELS] * (_STAGES - 1))
        ]
        encoder = Encoder(nn.Sequential(*stages, nn.Flatten()), _CHANNELS * _SIDE**2, stages, pretrained=False)
        usual = Task(cls.settings[0], _CLASSES, 1, source_images=0, target_images=0, size=_SIDE, tune="all")
        return cls(encoder, replace(usual, **task), cls.config_class()(**options)).double()


@dataclass
class Outcome:
    """What a method yielded in one step."""

    answer: Tensor | None = None
    losses: dict[str, float] = field(default_factory=dict)
    gradients: list[dict[str, Tensor]] = field(default_factory=list)
    """For each update, the gradient of each weight that it could move, by name."""


class Stepper:
    """Stands in for the trainer and its context, on one process and with the first learning rates.

    Args:
        method: Its weights move as in a run.
        stage: Which of its stages to be in.
        step: How many of the stage's steps are done.
        steps: The stage's length.
        target: The images that `ctx.sweep("target")` passes over.
        source: The same for the source, with their labels.

    Example:
        >>> outcome = Stepper(method, step=5).take(source=images, labels=labels, target=[others])
        >>> outcome.losses["source"]
    """

    def __init__(
        self,
        method: Method,
        stage: int = -1,
        step: int = 0,
        steps: int = 10,
        target: Tensor | None = None,
        source: tuple[Tensor, Tensor] | None = None,
    ) -> None:
        self.method, self._optimizers = method, method.optimizers()
        self._sides = {"source": source or (None, None), "target": (target, None)}
        self.stage, self.step, self.steps = method.stages()[stage], step, steps
        self.epoch = self.stage.epoch_at(step, steps)
        method.before_epoch(self)

    def take(
        self, source: Tensor | None = None, labels: Tensor | None = None, target: list[Tensor] | None = None
    ) -> Outcome:
        """Take one step on source images, in a block for each source, and on the views of the target's first images."""
        blocks = self.method.task.sources
        source_rows = None if source is None or labels is None else LabelledRows(*_columns([source], blocks), labels)
        outcome = Outcome()
        for update in self.method.step(Batch(source_rows, Rows(*_columns(target)) if target else None), self):
            if isinstance(update, Answer):
                outcome.answer = update.logits.detach()
            else:
                self._apply(update if isinstance(update, Update) else Update(update), outcome)
        self.step += 1
        return outcome

    def _apply(self, update: Update, outcome: Outcome) -> None:
        optimizers = [self._optimizers[name] for name in update.optimizers or self._optimizers]
        moved = [weight for optimizer in optimizers for group in optimizer.param_groups for weight in group["params"]]
        torch.stack(list(update.losses.values())).sum().backward(inputs=moved)
        weights = self.method.named_parameters()
        outcome.gradients.append({name: weight.grad.clone() for name, weight in weights if weight.grad is not None})
        outcome.losses |= {name: loss.item() for name, loss in update.losses.items()}
        for optimizer in optimizers:
            optimizer.step()
        self.method.zero_grad()

    @property
    def progress(self) -> float:
        return self.step / self.steps

    def gather(self, rows: Tensor) -> Tensor:
        return rows

    def share(self, rows: Tensor) -> Tensor:
        return rows

    @torch.no_grad()
    def sweep(self, side: str, function: Callable[[Tensor], Any] | None = None) -> Sweep:
        images, labels = self._sides[side]
        if images is None:
            raise LookupError(f"Give the Stepper the images to sweep, as `{side}`.")
        self.method.eval()
        values = function(images) if function else self.method.joint(images)[0]
        self.method.train()
        domains = _columns([images], self.method.task.sources if side == "source" else 1)[2]
        return Sweep((values,) if isinstance(values, Tensor) else tuple(values), domains, labels)

    def validation(self) -> Sweep:
        raise LookupError("A Stepper has no held-out images.")

    def reset_optimizer(self, name: str) -> None:
        self._optimizers[name].state.clear()


def assert_gradient(gradients: Mapping[str, Tensor], loss: Tensor, model: nn.Module, under: str = "") -> None:
    """Check that an update's gradients are those of a loss that you wrote out, and that they are not all zero.

    Args:
        gradients: One of `Outcome.gradients`.
        loss: The formula's value on `model`.
        model: A copy of the method, with the weights that the update started from.
        under: Check only the weights whose names start with this.

    Example:
        >>> assert_gradient(outcome.gradients[0], F.cross_entropy(before(images), labels), before, under="head")
    """
    actual = {name: gradient for name, gradient in gradients.items() if name.startswith(under)}
    if not any(gradient.any() for gradient in actual.values()):
        raise AssertionError(f"The update has no gradient for any weight under {under!r}.")
    weights = [model.get_parameter(name) for name in actual]
    expected = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
    torch.testing.assert_close(actual, dict(zip(actual, expected, strict=True)), rtol=1e-6, atol=1e-9)


def _columns(views: list[Tensor], domains: int = 1) -> tuple[tuple[Tensor, ...], Tensor, Tensor]:
    indices = torch.arange(len(views[0]))
    return tuple(views), indices, indices * domains // len(indices)

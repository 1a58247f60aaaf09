"""What passes between the trainer and a method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from torch import Tensor


@dataclass(frozen=True)
class Rows:
    """Unlabelled images of one step. There is no label field: this is all that a method gets of a target.

    `views` hold this process's share of the rows, ready for the backbone. All else covers the whole batch.
    """

    views: tuple[Tensor, ...]
    """One tensor for each view in `Needs`: `(n, 3, size, size)` pixels in [0, 1], or a trunk's outputs."""
    indices: Tensor
    """Each row's position in what `ctx.sweep` returns, for looking up pseudo-labels."""
    domains: Tensor
    """Each row's domain, numbered from 0 among the sources, or among the targets."""

    @property
    def inputs(self) -> Tensor:
        """The first view."""
        return self.views[0]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True)
class LabelledRows(Rows):
    """Source images with their class numbers."""

    labels: Tensor


class Batch:
    """One step's data: as many target rows as source rows. It holds only what the method asked for."""

    def __init__(self, source: Rows | None, target: Rows | None) -> None:
        self._source, self._target = source, target

    @property
    def source(self) -> LabelledRows:
        """The labelled source rows. With `Needs(balanced=True)`: equal blocks, one for each source in order."""
        if not isinstance(self.unlabelled_source, LabelledRows):
            raise LookupError("A clustering task has no labels. Use batch.unlabelled_source.")
        return self.unlabelled_source

    @property
    def unlabelled_source(self) -> Rows:
        """The source rows, for a method that reads no labels."""
        if self._source is None:
            raise LookupError("This stage has no source rows. See Stage.source.")
        return self._source

    @property
    def target(self) -> Rows:
        """The target rows."""
        if self._target is None:
            raise LookupError("This stage has no target rows. See Needs.target and Stage.target.")
        return self._target


@dataclass(frozen=True)
class Update:
    """Losses to add up and minimise, and which optimizers move. Only their parameters get gradients."""

    losses: Mapping[str, Tensor]
    optimizers: Sequence[str] | None = None
    """Names from `Method.optimizers()`. By default, all of them."""


@dataclass(frozen=True)
class Answer:
    """The `(n, classes)` logits of a step's target rows. Online, an image's first answer is the one that is scored."""

    logits: Tensor


@dataclass(frozen=True)
class Stage:
    """A phase of training. Schedules start again in each, and the checkpoint is chosen in the last."""

    name: str = "train"
    share: float = 1.0
    """Its length, relative to the other stages'. With 0 it takes no step and only runs `before_epoch`."""
    source: bool = True
    target: bool = True
    epochs: int = 1
    """How many times `before_epoch` runs in it, evenly spaced."""
    shortest_epoch: int = 1
    """The fewest steps in an epoch. A short run has fewer epochs, so that sweeps do not outweigh its steps."""
    passes: int = 0
    """If above 0, it lasts this many passes over the target, on top of the run's steps, and `share` is unused."""

    def epoch_at(self, step: int, steps: int) -> int:
        """The epoch that a step is in, if the stage has that many steps."""
        return step * max(min(self.epochs, steps // self.shortest_epoch), 1) // steps


@dataclass(frozen=True)
class Sweep:
    """A function's values over all training images of the sources or targets, the same in every process."""

    values: tuple[Tensor, ...]
    domains: Tensor
    labels: Tensor | None = None
    """Only for labelled sources."""


Side = Literal["source", "target"]


class Context(Protocol):
    """Where the run stands, and what the trainer can do for a method."""

    stage: Stage
    step: int
    """Steps done in this stage."""
    steps: int
    """The length of this stage."""
    epoch: int

    @property
    def progress(self) -> float:
        """The share of this stage that is done, from 0 to 1. Tie schedules to it, so that short runs work."""

    def gather(self, rows: Tensor) -> Tensor:
        """The whole batch, with gradient, from shares. Needed only for what has not left the backbone."""

    def share(self, rows: Tensor) -> Tensor:
        """This process's share of a whole-batch tensor, to combine with `inputs`."""

    def sweep(self, side: Side, function: Callable[[Tensor], Any] | None = None) -> Sweep:
        """Apply a function to all of a side's plain inputs, in evaluation mode and without gradient.

        It returns a tensor or a tuple of them. By default: the method's features and logits.
        """

    def validation(self) -> Sweep:
        """The method's features and logits on the held-out source images, with their labels."""

    def reset_optimizer(self, name: str) -> None:
        """Forget an optimizer's momentum and other state."""

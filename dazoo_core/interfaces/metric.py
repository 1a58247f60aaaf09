"""The Metric interface: a named score over a model's outputs on one domain.

It imports no torch, so that a report can compare stored traces without it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from dazoo_core.plugins.registry import registry

if TYPE_CHECKING:
    from torch import Tensor

LAST = "last"
ORACLE = "oracle"
"""The two rules that are no metric: the last checkpoint, and the best one by target labels."""


def strided(length: int, most: int) -> Tensor:
    """At most that many of `range(length)`, evenly spread."""
    import torch

    count = min(length, most)
    return torch.arange(count) * length // max(count, 1)


@dataclass(frozen=True)
class FrozenFeatures:
    """A wholly frozen backbone's features of some target images: the same for every checkpoint, method and seed.

    Two with the same features are equal, so `functools.lru_cache` can remember what is computed from them.
    """

    key: str
    """A hash of the features."""
    rows: Tensor = field(compare=False)
    """Which rows of the outputs they belong to."""
    features: Tensor = field(compare=False)


@dataclass(frozen=True)
class Outputs:
    """What a model made of `n` images, on the CPU. A metric that needs no labels is given none."""

    probabilities: Tensor
    """`(n, outputs)`: one column for each class, and one more if the method itself predicts unknown."""
    predictions: Tensor
    """`(n,)` class numbers; `len(classes)` means unknown."""
    features: Tensor
    """`(n, d)`: what the method's classifier read."""
    classes: Sequence[str]
    labels: Tensor | None = None
    """`(n,)` class numbers; in an open-set task, `len(classes)` means unknown."""
    columns: Mapping[str, Tensor] = field(default_factory=dict)
    """The domain's further columns, given with the labels."""
    validation: Outputs | None = None
    """Outputs, with labels, on the held-out source images."""
    frozen: FrozenFeatures | None = None
    """Given to a rule with `--tune head`."""

    def sample(self, most: int) -> Outputs:
        """At most that many rows, evenly spread and always the same ones, so that a rule's cost is bounded."""
        if len(self.predictions) <= most:
            return self
        at = strided(len(self.predictions), most)
        labels = None if self.labels is None else self.labels[at]
        columns = {name: values[at] for name, values in self.columns.items()}
        seen = self.probabilities[at], self.predictions[at], self.features[at]
        return Outputs(*seen, self.classes, labels, columns, self.validation)

    @property
    def truth(self) -> Tensor:
        """The labels, for a metric that declared it needs them."""
        if self.labels is None:
            raise TypeError("This metric was given no labels; declare it with needs_labels=True.")
        return self.labels


class Metric(ABC):
    """A score where higher is better. One that needs labels is in percent.

    One that needs none is also a rule for choosing a model.

    Example:
        >>> class Confidence(Metric):
        ...     def __call__(self, outputs):
        ...         return float(outputs.probabilities.amax(dim=1).mean())
    """

    needs_validation: ClassVar[bool] = False
    """Whether it reads `outputs.validation`."""

    @abstractmethod
    def __call__(self, outputs: Outputs) -> float:
        """Score the outputs."""


class ComparativeRule(Metric):
    """A rule that scores a candidate only beside others: a run's checkpoints, or those of many runs on one target.

    Each checkpoint's trace is stored with the run, so that a report can compare across runs.
    """

    @abstractmethod
    def trace(self, outputs: Outputs) -> str:
        """What the comparison needs to know of one candidate, in a few kilobytes."""

    @abstractmethod
    def compare(self, traces: Sequence[str]) -> list[float]:
        """A score for each candidate. All were traced on the same images."""

    def __call__(self, outputs: Outputs) -> float:
        return self.compare([self.trace(outputs)])[0]


def load_metric(name: str) -> Metric:
    """The installed metric or rule of that name."""
    return registry().find("metrics", name)[0].load()()

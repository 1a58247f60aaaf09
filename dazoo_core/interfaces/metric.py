"""The Metric interface: a named score over a model's outputs on one domain."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor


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
    validation: "Outputs | None" = None
    """Outputs, with labels, on the held-out source images."""

    @property
    def truth(self) -> Tensor:
        """The labels, for a metric that declared it needs them."""
        if self.labels is None:
            raise TypeError("This metric was given no labels; declare it with needs_labels=True.")
        return self.labels


class Metric(ABC):
    """A score where higher is better. One that needs labels is in percent.

    One that needs none is also a rule for choosing a model.
    """

    needs_validation: ClassVar[bool] = False
    """Whether it reads `outputs.validation`."""

    @abstractmethod
    def __call__(self, outputs: Outputs) -> float:
        """Score the outputs."""

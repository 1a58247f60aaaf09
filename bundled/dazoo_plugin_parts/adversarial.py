"""What methods with a domain discriminator share. `dazoo_core` exports these names too."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from dazoo_core import MethodConfig, dense


class AdversarialConfig(MethodConfig):
    """The options of a method with a domain discriminator."""

    head_defaults = {"discriminator": 256}

    weight: float = Field(default=1.0, ge=0, description="The weight of the domain loss.")
    discriminator: int = Field(default=1024, gt=0, description="The width of the discriminator's two hidden layers.")


class Discriminator(nn.Sequential):
    """Two dense blocks and a linear layer, from `(n, inputs)` to `(n, outputs)` domain logits.

    Give it all domains in one batch: in separate passes its batch norm erases their difference.
    """

    def __init__(self, inputs: int, width: int = 1024, outputs: int = 1) -> None:
        super().__init__(dense(inputs, width), dense(width, width), nn.Linear(width, outputs))


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return features.view_as(features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -ctx.strength * gradient, None


def reverse_gradient(features: Tensor, strength: float = 1.0) -> Tensor:
    """The identity forwards; backwards, the gradient times `-strength`.

    Args:
        features: What a discriminator is about to read.
        strength: How hard the layers before it work against the discriminator.

    Example:
        >>> features = torch.ones(2, requires_grad=True)
        >>> torch.autograd.grad(reverse_gradient(features, 0.5).sum(), features)
        (tensor([-0.5000, -0.5000]),)
    """
    return _Reverse.apply(features, strength)


def domain_loss(logits: Tensor, weights: Tensor | None = None) -> Tensor:
    """The mean binary cross-entropy of a domain discriminator.

    Args:
        logits: `(2n, 1)`: the source's rows, which count as 1, then as many of the target, which count as 0.
        weights: `(2n,)`: a weight for each row.

    Example:
        >>> loss = domain_loss(Discriminator(256)(reverse_gradient(torch.randn(8, 256))))
    """
    logits = logits.flatten()
    is_source = torch.zeros_like(logits)
    is_source[: len(logits) // 2] = 1
    return F.binary_cross_entropy_with_logits(logits, is_source, weights)

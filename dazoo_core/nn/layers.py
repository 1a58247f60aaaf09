"""Small networks that sit on a backbone's features."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """`nn.Dropout` with a mask from uniform numbers, which a CPU draws four times faster."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and input.element_size() >= 4 and 0 < self.p < 1):
            return super().forward(input)
        return input * torch.rand_like(input).ge_(self.p).div_(1 - self.p)


def dense(inputs: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    """Linear, batch norm and ReLU, then dropout if asked: the standard neck.

    Args:
        inputs: The width of the features that it reads.
        outputs: The width of those that it returns.
        dropout: The share of outputs to drop in training.

    Example:
        >>> neck = dense(2048, 256, dropout=0.5)
    """
    block = nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())
    return block.append(Dropout(dropout)) if dropout else block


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

"""Small networks that sit on a backbone's features."""

import torch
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

"""A memory of the latest features and predictions of every target image."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core.nn import TrainingState


class MemoryBank(TrainingState):
    """Unit-length features and probabilities by `batch.target.indices`, without gradient.

    Every process writes the whole batch, so all hold the same bank. The saved model holds none of it.

    Example:
        After `bank.fill(*ctx.sweep("target").values)` in `before_epoch`::

            bank.write(batch.target.indices, features, logits)
            nearby = bank.probabilities[bank.neighbours(batch.target.indices, 3)]
    """

    features: Tensor
    probabilities: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(0))
        self.register_buffer("probabilities", torch.zeros(0))

    def fill(self, features: Tensor, logits: Tensor) -> None:
        """Replace the bank with the `(images, width)` features and `(images, classes)` logits of all images."""
        self.features, self.probabilities = F.normalize(features.detach()), logits.detach().softmax(1)

    def write(self, indices: Tensor, features: Tensor, logits: Tensor) -> None:
        """Replace the rows of some images. Of an image that occurs twice, the first row counts, on any device."""
        first = (indices[:, None] == indices).byte().argmax(1)
        self.features[indices] = F.normalize(features.detach())[first]
        self.probabilities[indices] = logits.detach().softmax(1)[first]

    def neighbours(self, indices: Tensor, count: int) -> Tensor:
        """The nearest other images by cosine.

        Args:
            indices: Images in the bank, in any shape.
            count: How many neighbours; fewer if the bank has no more.

        Returns:
            Their indices, nearest first, along one more dimension.
        """
        cosines = (self.features[indices] @ self.features.T).scatter_(-1, indices[..., None], -math.inf)
        return cosines.topk(min(count, len(self.features) - 1)).indices

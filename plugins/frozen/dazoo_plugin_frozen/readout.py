"""The fitted classifier, as a model saves it. It sees one image at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dazoo_plugin_frozen.linear import TINY, Affine

_REACH, _LINEAR_WEIGHT = 0.03, 0.01  # as the models of format 1 were fitted


class Readout(nn.Module):
    """A linear classifier of unit-length features.

    Models of format 1 also have a `centre`, and remember their target's features with the probabilities that those
    were given. Their answer is a weighted mean: a remembered image weighs `exp((cosine - 1) / 0.03)`, and the
    classifier 0.01. In newer models the centre is zero and nothing is remembered.
    """

    centre: Tensor
    weight: Tensor
    bias: Tensor
    remembered: Tensor
    probabilities: Tensor

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        shapes = {"centre": [width], "weight": [width, outputs], "bias": [outputs]}
        for name, shape in (shapes | {"remembered": [0, width], "probabilities": [0, outputs]}).items():
            self.register_buffer(name, torch.zeros(shape))

    def take(self, classifier: Affine) -> None:
        """Become that classifier."""
        self.forget_images()
        self.centre.zero_()
        self.weight.copy_(classifier.weight)
        self.bias.copy_(classifier.bias)

    def forget_images(self) -> bool:
        """Drop what is remembered of single images, as an export does. Returns whether there was any."""
        had_any = bool(len(self.remembered))
        self.remembered, self.probabilities = self.remembered[:0].clone(), self.probabilities[:0].clone()
        return had_any

    def forward(self, features: Tensor) -> Tensor:
        rows = F.normalize(F.normalize(features) - self.centre)
        logits = torch.addmm(self.bias, rows, self.weight)
        if not len(self.remembered):
            return logits
        nearness = (rows @ self.remembered.T).sub_(1).div_(_REACH).exp_()
        return (nearness @ self.probabilities + _LINEAR_WEIGHT * logits.softmax(1) + TINY).log()

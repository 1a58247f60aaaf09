"""The fitted classifier. It sees one image at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dazoo_plugin_frozen.labelling import Labeller
from dazoo_plugin_frozen.linear import TINY, centred

_REACH = 0.03
_LINEAR_WEIGHT = 0.01


class Readout(nn.Module):
    """A linear classifier, and a memory of the target's features with the probabilities that they were given.

    The answer is a weighted mean: each remembered image weighs `exp((cosine - 1) / 0.03)` and the classifier 0.01.
    So an image of the target, or a near copy, gets what the graph gave it, and a new one mostly the classifier's.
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

    def fit(self, labeller: Labeller, probabilities: Tensor, remember: bool) -> None:
        """Learn the `(n, outputs)` probabilities of the labeller's rows."""
        centre = labeller.centre(probabilities.sum(0)[: labeller.source.classes] + TINY)
        rows = centred(labeller.rows, centre)
        linear, kept = labeller.refit(rows, probabilities).logits(), len(rows) * remember
        fitted = {"centre": centre, "weight": linear.weight, "bias": linear.bias}
        for name, value in (fitted | {"remembered": rows[:kept], "probabilities": probabilities[:kept]}).items():
            setattr(self, name, value.to(self.centre, copy=True))

    def forward(self, features: Tensor) -> Tensor:
        rows = centred(F.normalize(features, dim=1), self.centre)
        logits = torch.addmm(self.bias, rows, self.weight)
        if not len(self.remembered):
            return logits
        nearness = (rows @ self.remembered.T).sub_(1).div_(_REACH).exp_()
        return (nearness @ self.probabilities + _LINEAR_WEIGHT * logits.softmax(1) + TINY).log()

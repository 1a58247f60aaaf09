"""Accuracy, and two rules for choosing a model without target labels."""

import torch

from dazoo_core.interfaces.metric import Metric, Outputs
from dazoo_core.nn.functions import information

_INFORMATION_ROWS = 16_384


class Accuracy(Metric):
    """The share of images predicted right."""

    def __call__(self, outputs: Outputs) -> float:
        return 100 * int((outputs.predictions == outputs.truth).sum()) / len(outputs.truth)


class SourceValidation(Metric):
    """Accuracy on held-out source images: the only rule that needs no target at all."""

    needs_validation = True

    def __call__(self, outputs: Outputs) -> float:
        assert outputs.validation is not None
        return Accuracy()(outputs.validation)


class InformationMaximisation(Metric):
    """The entropy of the mean prediction less the mean entropy. It assumes balanced classes."""

    def __call__(self, outputs: Outputs) -> float:
        return float(information(outputs.sample(_INFORMATION_ROWS).probabilities.to(torch.float64)))

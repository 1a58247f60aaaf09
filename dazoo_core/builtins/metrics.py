"""Accuracy, the open-set scores, and two rules for choosing a model without target labels."""

import torch
from torch import Tensor

from dazoo_core.interfaces.metric import Metric, Outputs
from dazoo_core.nn.functions import information

_INFORMATION_ROWS = 16_384


def recalls(outputs: Outputs) -> Tensor:
    """Each class's recall in percent, unknown last. NaN for a class with no image."""
    length = len(outputs.classes) + 1
    hits = outputs.truth[outputs.predictions == outputs.truth]
    return 100 * hits.bincount(minlength=length).double() / outputs.truth.bincount(minlength=length)


class Accuracy(Metric):
    """The share of images predicted right."""

    def __call__(self, outputs: Outputs) -> float:
        return 100 * int((outputs.predictions == outputs.truth).sum()) / len(outputs.truth)


class MeanRecall(Metric):
    """The mean recall of the classes that have images. In an open-set task, unknown is one of them."""

    def __call__(self, outputs: Outputs) -> float:
        return float(recalls(outputs).nanmean())


class KnownRecall(Metric):
    """OS*: the mean recall of the known classes that have images."""

    def __call__(self, outputs: Outputs) -> float:
        return float(recalls(outputs)[:-1].nanmean())


class UnknownRecall(Metric):
    """UNK: the share of unknown images that are answered as such."""

    def __call__(self, outputs: Outputs) -> float:
        return float(recalls(outputs)[-1])


class HarmonicRecall(Metric):
    """HOS: the harmonic mean of OS* and UNK, and 0 if both are."""

    def __call__(self, outputs: Outputs) -> float:
        known, unknown = KnownRecall()(outputs), UnknownRecall()(outputs)
        return 2 * known * unknown / (known + unknown) if known + unknown else 0.0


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

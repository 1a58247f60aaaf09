"""The mean recall of the classes, and the open-set scores."""

from torch import Tensor

from dazoo_core import Metric, Outputs


def recalls(outputs: Outputs) -> Tensor:
    """Each class's recall in percent, unknown last. NaN for a class with no image."""
    length = len(outputs.classes) + 1
    hits = outputs.truth[outputs.predictions == outputs.truth]
    return 100 * hits.bincount(minlength=length).double() / outputs.truth.bincount(minlength=length)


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

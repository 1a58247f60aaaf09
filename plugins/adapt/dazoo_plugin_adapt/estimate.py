"""The range for a model's accuracy: from check labels if there are any, and otherwise from the signs."""

import math
from statistics import NormalDist

from dazoo_plugin_adapt.outcome import Estimate
from dazoo_plugin_adapt.signs import Signs

_CONFIDENCE = 0.9
# The range from the signs. `benchmarks/adapt.py` measures how often it holds the true accuracy.
_UNSEEN_ERROR = 0.03  # wrong labels and look-alike classes cost this much, and no sign shows it
_LOSS_FOR_DOUBT = 2
_HOPELESS_DOUBT = 0.3  # beyond it, accuracies near 0 occur, and those near 100 do not
_OPEN_SET_ERROR = 0.1  # the signs say nothing about which images are unknown


def from_labels(right: int, labels: int) -> Estimate:
    """Wilson's 90% interval, with the continuity correction that keeps its promise at high accuracies too.

    Example:
        >>> from_labels(30, 30)
        Estimate(low=88.0, high=100.0, labels=30)
    """
    z = NormalDist().inv_cdf((1 + _CONFIDENCE) / 2)

    def bound(count: float, side: int) -> float:
        reach = z * math.sqrt(count * (labels - count) / labels + z**2 / 4)
        return (count + z**2 / 2 + side * reach) / (labels + z**2)

    return _percent(bound(max(right - 0.5, 0), -1), bound(min(right + 0.5, labels), 1), labels)


def from_signs(signs: Signs, faulty_share: float = 0, open_set: bool = False) -> Estimate:
    """A range that widens with doubt, and with the share of images that show nothing."""
    low = 1 - _UNSEEN_ERROR - _LOSS_FOR_DOUBT * signs.doubt - _OPEN_SET_ERROR * open_set - 2 * faulty_share
    return _percent(0, 1 + _HOPELESS_DOUBT - signs.doubt, 0) if signs.doubt > _HOPELESS_DOUBT else _percent(low, 1, 0)


def _percent(low: float, high: float, labels: int) -> Estimate:
    """Whole percents, rounded outward."""
    return Estimate(low=max(math.floor(100 * low), 0), high=min(math.ceil(100 * high), 100), labels=labels)

"""What can be measured about an adaptation without a target label."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from dazoo_plugin_frozen import Adapted, Source
from torch import Tensor

from dazoo_core.interfaces import strided

_MOST_IMAGES = 5000  # they fix a share to about a point
_CLEAR_MARGIN = 0.3  # between an image's answer and the next class, where a typical image of a clean domain has 1
_WITHOUT_SOURCE = 0.6  # stands in for the held-out accuracy, so that a start without labelled images gets a wide range


@dataclass(frozen=True)
class Signs:
    """Shares are from 0 to 1. `None` stands for what cannot be measured without a source, or with one backbone."""

    held_out: float | None
    """The accuracy on labelled images that the classifier was not fitted to."""
    support: float
    """The share of answers that a backbone alone gives before self-training, for the backbone with the most."""
    clear: float
    """The share of answers that were well ahead of the next class before self-training."""
    agreement: float | None
    """The share of images on which the first two backbones agree."""
    distance: float | None
    """How far the target's mean lies from the source's, if a class's mean usually lies 1 away."""

    @property
    def doubt(self) -> float:
        """From 0 if all is well to 1. Each of its three signs misses failures that another catches.

        Good signs on the target cannot make up for classes that are confused even on the source.
        """
        held_out = _WITHOUT_SOURCE if self.held_out is None else self.held_out
        return max(1 - (held_out + self.support + self.clear) / 3, (1 - held_out) / 2)


def read_signs(features: Tensor, adapted: Adapted, source: Source | None, widths: Sequence[int]) -> Signs:
    """Measure an adaptation. In an open-set task, only the images that got a class count.

    Args:
        features: The target's features.
        adapted: What the engine made of them.
        source: The labelled images, if there are any.
        widths: How many of the features each backbone gives.
    """
    sample = strided(len(features), _MOST_IMAGES)
    rows, answers = F.normalize(features[sample]), adapted.probabilities[sample].argmax(1)
    classes = len(adapted.unadapted.bias)
    if (answers < classes).any():
        rows, answers = rows[answers < classes], answers[answers < classes]
    scores = F.pad(adapted.unadapted(rows), (0, 1), value=-torch.inf)
    margins = scores.gather(1, answers[:, None])[:, 0] - scores.scatter(1, answers[:, None], -torch.inf).amax(1)
    opinions = _opinions(rows, source, widths, adapted.is_centred) if source else [scores.argmax(1)]
    return Signs(
        held_out=source.held_out_accuracy if source else None,
        support=max(_share(opinion == answers) for opinion in opinions),
        clear=_share(margins > _CLEAR_MARGIN),
        agreement=_share(opinions[0] == opinions[1]) if len(opinions) > 1 else None,
        distance=source.distance(rows.mean(0)) if source else None,
    )


def _opinions(rows: Tensor, source: Source, widths: Sequence[int], centred: bool) -> list[Tensor]:
    """The answers of a source-only classifier on each backbone's features."""
    opinions, classes = [], len(source.scores.bias)
    for labelled, unlabelled in zip(source.rows.split(list(widths), 1), rows.split(list(widths), 1), strict=True):
        scores = Source(labelled, source.labels, classes).scores(F.normalize(unlabelled))
        opinions.append((scores - centred * scores.mean(0)).argmax(1))
    return opinions


def _share(mask: Tensor) -> float:
    return float(mask.double().mean())

"""Which target images to ask labels for."""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core import entropy
from dazoo_core.interfaces import strided
from dazoo_plugin_adapt.labels import CHECK, LEARN

_TO_CHECK = 30  # they give an interval about 25 points wide, for a few minutes' work
_TO_LEARN_OF_A_CLASS, _LEAST_TO_LEARN = 3, 30
_MOST_CANDIDATES = 20_000  # k-means on more would take longer than the adaptation
_K_MEANS_ROUNDS = 10  # the picks hardly move after that
_LEAST_WEIGHT = 1e-6  # so that images of which the model is certain can still be picked


def to_label(
    features: Tensor, probabilities: Tensor, classes: int, labelled: Collection[int], seed: int
) -> dict[int, str]:
    """The purpose of each image to label next. Those to check come first, as they are the least that one should do."""
    checks = to_check(len(features), min(_TO_CHECK, (len(features) + 1) // 2), labelled, seed)
    is_free = torch.ones(len(features), dtype=torch.bool)
    is_free[[*labelled, *checks]] = False
    free = is_free.nonzero()[:, 0]
    free = free[strided(len(free), _MOST_CANDIDATES)]
    rows = F.normalize(F.normalize(features[free]) - F.normalize(features[free]).mean(0))
    picked = to_learn(rows, probabilities[free], max(_TO_LEARN_OF_A_CLASS * classes, _LEAST_TO_LEARN), seed)
    return dict.fromkeys(checks, CHECK) | dict.fromkeys(free[picked].tolist(), LEARN)


def to_check(images: int, count: int, labelled: Collection[int], seed: int) -> list[int]:
    """Images drawn at random, whatever the model thinks of them. Each round goes on along one shuffled order."""
    order = torch.randperm(images, generator=torch.Generator().manual_seed(seed)).tolist()
    return [image for image in order if image not in labelled][:count]


def to_learn(rows: Tensor, probabilities: Tensor, count: int, seed: int) -> list[int]:
    """Varied images of which the model is unsure, by CLUE (Prabhu et al., ICCV 2021).

    The rows are clustered by k-means, each weighing its entropy, and the image nearest each centre is picked.

    Args:
        rows: `(n, width)` features of unit length.
        probabilities: The model's `(n, classes)` answers.
        count: How many images to pick.
        seed: The seed of the first centres.

    Returns:
        Positions among the rows, each once.
    """
    if not 0 < count < len(rows):
        return list(range(min(count, len(rows))))
    weights = entropy(probabilities).clamp(min=_LEAST_WEIGHT)
    centres = rows[torch.multinomial(weights, count, generator=torch.Generator().manual_seed(seed))]
    for _ in range(_K_MEANS_ROUNDS):
        nearest = (rows @ centres.T).argmax(1)
        sums = (_LEAST_WEIGHT * centres).index_add(0, nearest, rows * weights[:, None])
        centres = F.normalize(sums)
    picked: list[int] = []
    for closeness in centres @ rows.T:
        closeness[picked] = -torch.inf
        picked.append(int(closeness.argmax()))
    return picked

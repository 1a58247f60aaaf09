"""Finding the target images that are of none of the classes."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import refine_centres
from torch import Tensor

from dazoo_core.interfaces import strided
from dazoo_plugin_frozen.linear import TINY, class_means, one_hot, ranks
from dazoo_plugin_frozen.target import Target

_SEEDS, _LEAST_SEEDS = 0.25, 2  # the surest quarter of a class's images holds few strangers
_ROWS_A_CLUSTER = 5  # fewer could not be told from noise
_K_MEANS_ROUNDS = 10  # among the atypical images, until they settle
_MOVES = 3  # between classes and clusters; with more, groups drift away from their classes


def unknown_images(target: Target) -> Tensor:
    """A mask of the target's images that are of none of the classes.

    The less typical images are clustered, and then every image moves to the nearest class or cluster. A cluster that
    looks like some class is given back, and a class whose images do not look like it is taken to be absent.
    """
    classes, rows, scores = target.classes, F.normalize(target.centred), target.start(target.rows)
    smoothed = (scores + target.graph.mean(scores)) / (1 + target.graph.mean(torch.ones_like(scores[:, :1])))
    best, groups = smoothed.max(1)
    seeds = ranks(groups, best) < (_SEEDS * groups.bincount()[groups]).clamp(min=_LEAST_SEEDS)
    closeness = (rows @ F.normalize(class_means(rows[seeds], one_hot(groups[seeds], classes, rows))).T).amax(1)
    typical = closeness / (closeness.std(correction=0) + TINY) + best / (best.std(correction=0) + TINY)
    atypical = typical < _split(typical)
    clusters = max(1, min(classes, int(atypical.sum()) // _ROWS_A_CLUSTER))
    if atypical.any():
        first = rows[atypical][strided(int(atypical.sum()), clusters)]
        groups[atypical] = classes + refine_centres(rows[atypical], first, _K_MEANS_ROUNDS)[1]
    for _ in range(_MOVES):
        groups = _nearest_group(rows, one_hot(groups, classes + clusters, rows))
    likeness = _likeness(scores, one_hot(groups, classes + clusters, rows))
    is_class = torch.arange(classes + clusters) < classes
    is_known = likeness > torch.where(is_class, target.recipe.class_likeness, target.recipe.cluster_likeness)
    return ~is_known[groups]


def _split(values: Tensor) -> Tensor:
    """The threshold that parts the values into the two most distinct groups (Otsu's)."""
    ordered, count = values.sort().values, len(values)
    below = torch.arange(1, count + 1, dtype=values.dtype)
    gain = (ordered - ordered.mean()).cumsum(0).square() / (below * (count - below)).clamp(min=1)
    return ordered[min(int(gain.argmax()) + 1, count - 1)]


def _nearest_group(rows: Tensor, members: Tensor) -> Tensor:
    """By the cosine of each unit-length row with the sum of a group's other rows."""
    sums = members.T @ rows
    products = rows @ sums.T
    squares = sums.square().sum(1) - members * (2 * products - 1)
    return ((products - members) / squares.clamp(min=TINY**0.5).sqrt()).argmax(1)


def _likeness(scores: Tensor, members: Tensor) -> Tensor:
    """How much each group's images look like their nearest classes, on a scale that the shift does not move.

    0 is a class's score on other classes, and 1 is that of the clearer half of the classes on their own.
    """
    classes, means = scores.shape[1], class_means(scores, members)
    filled = members[:, :classes].sum(0) > 0
    if not filled.any():
        return torch.ones(len(means))
    base = means[:classes][filled].median(0).values if filled.sum() > 1 else 0  # of two values, the lower
    best = class_means((scores - base).amax(1, keepdim=True), members)[:, 0]
    usual = best[:classes][filled].topk(min(max(2, classes // 2), int(filled.sum()))).values.mean()
    return best / usual.clamp(min=TINY)

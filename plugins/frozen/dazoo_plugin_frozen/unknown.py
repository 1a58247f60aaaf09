"""Labelling a target in which some images are of none of the classes."""

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.functions import refine_centres
from torch import Tensor

from dazoo_core.interfaces import strided
from dazoo_plugin_frozen.labelling import Labeller
from dazoo_plugin_frozen.linear import centred, class_means, one_hot, ranks

_SEEDS, _LEAST_SEEDS = 0.25, 2
_ROWS_A_CLUSTER = 10
_KNOWN = 0.6


def open_set(labeller: Labeller) -> Tensor:
    """`(n, classes + 1)` probabilities, the last for unknown.

    The less typical images are clustered, and the clusters compete with the classes in self-training. A cluster
    that then looks like some class is given back to it.
    """
    classes, rows = labeller.source.classes, centred(labeller.rows, labeller.rows.mean(0))
    scores = labeller.graph.smooth(labeller.scores, labeller.recipe.smoothing)
    answers = labeller.graph.smooth(labeller.first_scores(rows), labeller.recipe.smoothing).argmax(1)
    own = scores.gather(1, answers[:, None])[:, 0]
    seeds = ranks(answers, own) < (_SEEDS * answers.bincount()[answers]).clamp(min=_LEAST_SEEDS)
    prototypes = F.normalize(class_means(rows[seeds], one_hot(answers[seeds], classes, rows)), dim=1)
    closeness, answers = labeller.graph.smooth(rows @ prototypes.T, labeller.recipe.smoothing).max(1)
    strange = closeness < _split(closeness)
    if not strange.any():
        return F.pad(labeller.closed_set(), (0, 1))
    clusters = max(1, min(classes, int(strange.sum()) // _ROWS_A_CLUSTER))
    first = rows[strange][strided(int(strange.sum()), clusters)]
    answers[strange] = classes + refine_centres(rows[strange], first, 10)[1]
    start = labeller.graph.smooth(one_hot(answers, classes + clusters, rows), labeller.recipe.smoothing)
    probabilities = labeller.self_train(rows, start=start)
    return probabilities @ _owners(labeller, one_hot(probabilities.argmax(1), classes + clusters, rows))


def _split(values: Tensor) -> Tensor:
    """The threshold that parts the values into the two most distinct groups (Otsu's)."""
    ordered, count = values.sort().values, len(values)
    below = torch.arange(1, count + 1, dtype=values.dtype)
    gain = (ordered - ordered.mean()).cumsum(0).square() / (below * (count - below)).clamp(min=1)
    return ordered[min(int(gain.argmax()) + 1, count - 1)]


def _owners(labeller: Labeller, members: Tensor) -> Tensor:
    """`(groups, classes + 1)`: which output each class and cluster counts for."""
    classes = labeller.source.classes
    likeness, nearest = class_means(labeller.evidence(members), members)[classes:].max(1)
    return one_hot(torch.cat([torch.arange(classes), nearest.where(likeness > _KNOWN, classes)]), classes + 1, members)

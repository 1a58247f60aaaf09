"""From features to probabilities. The methods, `dazoo adapt` and `AdaptiveClassifier` all call this."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core.interfaces import strided
from dazoo_plugin_frozen.linear import Affine, one_hot
from dazoo_plugin_frozen.recipe import Recipe
from dazoo_plugin_frozen.source import Source
from dazoo_plugin_frozen.target import NO_LABEL, Target
from dazoo_plugin_frozen.unknown import unknown_images


class Adapted(NamedTuple):
    """A classifier for one target."""

    classifier: Affine
    """From unit-length features to logits. It holds nothing of any single image."""
    probabilities: Tensor
    """Its `(n, classes)` answers for the target. An open-set task has a last column for unknown."""
    unadapted: Affine
    """The scores that it started from. They are about 1 higher for a typical image's class than for the others."""
    is_centred: bool
    """False if the target has very few images or looks like one class, so that it was taken as it is."""


@torch.no_grad()
def adapt_features(
    features: Tensor,
    source: Source | None,
    *,
    hints: Affine | None = None,
    known: Tensor | None = None,
    open_set: bool = False,
    recipe: Recipe | None = None,
) -> Adapted:
    """Fit a linear classifier to an unlabelled target.

    Args:
        features: The target's `(n, width)` features. Only their directions count.
        source: The labelled images. It may be `None` if there are `hints`.
        hints: Another classifier of unit-length features, such as the class names' text embeddings or a saved run's
            head. It counts as far as it works on the source.
        known: `(n,)` true class numbers of some target images, with -1 for the others. The number after the last
            class stands for unknown.
        open_set: Whether some images may be of none of the classes.
        recipe: The options.

    Example:
        >>> labels = torch.arange(60) % 3
        >>> source = Source(torch.eye(8)[labels] + 0.1 * torch.rand(60, 8), labels, classes=3)
        >>> shifted = torch.eye(8)[labels] + 0.1 * torch.rand(60, 8) + 0.5
        >>> adapt_features(shifted, source).probabilities.argmax(1).equal(labels)
        True
    """
    recipe, known = recipe or Recipe(), torch.full((len(features),), NO_LABEL) if known is None else known
    sampled = known != NO_LABEL
    sampled[strided(len(features), recipe.sample)] = True
    rows, known = F.normalize(features[sampled]), known[sampled]
    target = Target(rows, source, hints, known.masked_fill(known == _classes(source, hints), NO_LABEL), recipe)
    if open_set:
        classifier, logits = _with_unknown(target, hints, known)
    else:
        logits, classifier = target.logits()
    # The logits also rest on neighbours and true labels, which a saved model cannot consult.
    classifier = classifier.corrected(rows, logits)
    blocks = [classifier(F.normalize(block)).softmax(1) for block in features.split(recipe.sample)]
    return Adapted(classifier, torch.cat(blocks), target.start, target.can_be_centred)


def _classes(source: Source | None, hints: Affine | None) -> int:
    if not (classifier := source.scores if source else hints):
        raise ValueError("Give a source, or hints.")
    return len(classifier.bias)


def _with_unknown(target: Target, hints: Affine | None, known: Tensor) -> tuple[Affine, Tensor]:
    """The known images are labelled by themselves, since the others would pull their centre aside."""
    classes, classifier = target.classes, target.start * target.recipe.sharpness
    is_known = torch.where(known == NO_LABEL, ~unknown_images(target), known != classes)
    logits = target.recipe.sharpness * one_hot(torch.full_like(known, classes), classes + 1, target.rows)
    if is_known.any():
        found, classifier = Target(target.rows[is_known], target.source, hints, known[is_known], target.recipe).logits()
        logits[is_known] = F.pad(found, (0, 1))
    return Affine(F.pad(classifier.weight, (0, 1)), F.pad(classifier.bias, (0, 1))), logits

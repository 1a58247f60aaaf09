"""From an adaptation's inputs to features, and from those to a classifier."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from dazoo_plugin_frozen import Adapted, Affine, Source, adapt_features
from torch import Tensor

from dazoo_core import Domain, Model
from dazoo_core.interfaces import strided
from dazoo_plugin_adapt.extractors import Extractor, has_no_neck, saved_logits
from dazoo_plugin_adapt.inputs import Inputs
from dazoo_plugin_adapt.labels import LEARN, Labels
from dazoo_plugin_adapt.names import name_embeddings

_COPIED_IMAGES = 20_000  # on which a head behind a neck is copied; more would not make the copy closer


@dataclass(frozen=True)
class Fit:
    """A classifier, and what it was made from."""

    extractor: Extractor
    features: Tensor
    source: Source | None
    names_accuracy: float | None
    """The mean accuracy over the source's classes that their names alone give."""
    adapted: Adapted


def read_source(extractor: Extractor, inputs: Inputs) -> Source | None:
    """The labelled images' features."""
    if (labelled := inputs.labelled) is None:
        return None
    parts = [
        extractor.features(domain)[labelled.rows[labelled.domains == at]] for at, domain in enumerate(labelled.origins)
    ]
    return Source(torch.cat(parts), torch.tensor(labelled.labels), len(inputs.classes), torch.tensor(labelled.domains))


def fit(extractor: Extractor, source: Source | None, inputs: Inputs, labels: Labels) -> Fit:
    """Adapt to the target. Of the `labels`, only those to learn from are read."""
    features, names_accuracy = extractor.features(inputs.target), None
    if inputs.start:
        hints = saved_head(inputs.start, inputs.target, features, inputs)
    elif (names := name_embeddings(extractor.backbone, inputs.classes)) is not None and source:
        hints = Affine(names.T, names.new_zeros(len(names)))
        names_accuracy = source.class_accuracy(source.centred(hints))
    else:
        hints = None
    features, known = features[inputs.order], torch.full((len(features),), -1)
    for image, label in labels.items():
        if label.purpose == LEARN:
            known[image] = label.answer
    adapted = adapt_features(features, source, hints=hints, known=known, open_set=inputs.config.setting == "open-set")
    return Fit(extractor, features, source, names_accuracy, adapted)


@torch.no_grad()
def saved_head(model: Model, domain: Domain, features: Tensor, inputs: Inputs) -> Affine:
    """A saved run's head as a linear map of unit-length features, which is how the engine takes hints."""
    sample, classes = strided(len(features), _COPIED_IMAGES), len(model.classes)
    slope = features.new_zeros(features.shape[1], classes)
    if has_no_neck(model.method):  # then the copy also holds for images unlike the target's
        gradient = torch.func.jacrev(lambda row: model.method.classify(row[None])[0, :classes])(features.mean(0))
        slope = gradient.T * features[sample].norm(dim=1).mean()
    logits = saved_logits(model, domain, features, inputs)
    return Affine(slope, features.new_zeros(classes)).corrected(F.normalize(features[sample]), logits[sample])

"""Macro F1, and the scores of re-identification."""

import math
from collections.abc import Iterator
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from dazoo_core import Metric, Outputs

_QUERIES_AT_ONCE = 256


class MacroF1(Metric):
    """The mean F1 of the classes that occur in the true labels, as WILDS defines it."""

    def __call__(self, outputs: Outputs) -> float:
        from sklearn.metrics import f1_score

        truth, present = outputs.truth.numpy(), outputs.truth.unique().numpy()
        return 100 * float(f1_score(truth, outputs.predictions.numpy(), labels=present, average="macro"))


def strangers_ahead(outputs: Outputs) -> Iterator[Tensor]:
    """For each query: how many images of other people rank before each of its matches, the best match first.

    The gallery is ranked by the cosine of the features. Images of the same person from the same camera are left
    out, as is a query without a match. A tie counts against the match, so collapsed features score nothing.
    """
    asked = outputs.columns["query"].bool()
    features, person, camera = F.normalize(outputs.features), outputs.columns["person"], outputs.columns["camera"]
    gallery, people, cameras = features[~asked], person[~asked], camera[~asked]
    for queries in asked.nonzero()[:, 0].split(_QUERIES_AT_ONCE):
        for query, likeness in zip(queries.tolist(), features[queries] @ gallery.T, strict=True):
            same = people == person[query]
            matches = likeness[same & (cameras != camera[query])].sort(descending=True).values
            if len(matches):
                rivals = likeness[~same & (likeness >= matches[-1])]
                yield torch.searchsorted(-matches, -rivals).bincount(minlength=len(matches)).cumsum(0)


def _percent(values: list[float]) -> float:
    return 100 * sum(values) / len(values) if values else math.nan


class MeanAveragePrecision(Metric):
    """The mean, over queries, of the precision at each match."""

    def __call__(self, outputs: Outputs) -> float:
        found = ((torch.arange(1, len(ahead) + 1).double(), ahead) for ahead in strangers_ahead(outputs))
        return _percent([float((hits / (hits + ahead)).mean()) for hits, ahead in found])


class Rank1(Metric):
    """CMC: the share of queries with a match among the first `rank` gallery images."""

    rank: ClassVar[int] = 1

    def __call__(self, outputs: Outputs) -> float:
        return _percent([float(ahead[0] < self.rank) for ahead in strangers_ahead(outputs)])


class Rank5(Rank1):
    rank = 5


class Rank10(Rank1):
    rank = 10

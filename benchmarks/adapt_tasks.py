"""The tasks on which `adapt` is measured: every pair of domains, as it is and with an awkward target."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from dazoo_plugin_adapt.joined import part_widths
from dazoo_plugin_adapt.names import name_embeddings
from dazoo_plugin_predict.features import FrozenBackbone
from numpy.typing import NDArray
from torch import Tensor

from dazoo_core import load_dataset
from dazoo_core.data import class_names

CASES = ("pairs", "imbalanced", "half", "one class", "fifty", "no shift")
_IMBALANCE, _MOST_SINGLE_CLASSES = 20, 6


@dataclass(frozen=True)
class Field:
    """One data set's features."""

    domains: dict[str, tuple[Tensor, Tensor]]
    """Each domain's features and class numbers."""
    classes: int
    widths: list[int]
    names: Tensor | None
    """The class names' embeddings, and in `numbers` those of the names 0, 1, 2 and so on."""
    numbers: Tensor | None


@dataclass(frozen=True)
class Pair:
    """A source and a target. The target's labels only score the answers afterwards."""

    name: str
    source: Tensor
    source_labels: Tensor
    target: Tensor
    truth: Tensor


def read_field(data: str, backbone: str, size: int | None, most: int) -> Field:
    """The features of at most so many random images of each domain."""
    dataset, frozen = load_dataset(data), FrozenBackbone(backbone, size=size)
    classes, domains = class_names(dataset.domains), {}
    for whole in dataset.domains:
        domain = whole.subset(sorted(random.Random(0).sample(range(len(whole)), min(len(whole), most))))
        labels = torch.tensor([classes.index(str(label)) for label in domain.labels or ()])
        domains[domain.name] = F.normalize(torch.from_numpy(frozen.features(domain)).float()), labels
    numbers = [str(number) for number in range(len(classes))]
    embeddings = (name_embeddings(frozen.built, names) for names in (classes, numbers))
    return Field(domains, len(classes), part_widths(frozen.built), *embeddings)


def pairs(field: Field, case: str) -> Iterator[Pair]:
    """The tasks of one case. Each data set gets at least six, by drawing again."""
    draws = np.random.default_rng(CASES.index(case))
    if case == "no shift":
        for name, (features, labels) in field.domains.items():
            one, other = np.array_split(draws.permutation(len(labels)), 2)
            yield Pair(name, features[one], labels[one], features[other], labels[other])
        return
    ordered = list(itertools.permutations(field.domains, 2))
    if case == "one class":  # classes differ so much that a few draws would say little
        for turn, (source, target) in enumerate(ordered):
            features, labels = field.domains[target]
            for name in labels.unique()[turn % (step := -(-field.classes // _MOST_SINGLE_CLASSES)) :: step]:
                yield Pair(
                    f"{source} to {target}", *field.domains[source], features[labels == name], labels[labels == name]
                )
        return
    for source, target in ordered * (1 if case == "pairs" else -(-6 // len(ordered))):
        features, labels = field.domains[target]
        rows = _rows(labels.numpy(), case, draws)
        yield Pair(f"{source} to {target}", *field.domains[source], features[rows], labels[rows])


def _rows(labels: NDArray[np.int64], case: str, draws: np.random.Generator) -> NDArray[np.int64]:
    members = [draws.permutation(np.flatnonzero(labels == name)) for name in draws.permutation(np.unique(labels))]
    if case == "imbalanced":
        shares = np.geomspace(1, 1 / _IMBALANCE, len(members))
        members = [rows[: max(round(len(members[0]) * share), 1)] for rows, share in zip(members, shares, strict=True)]
    kept = (len(members) + 1) // 2 if case == "half" else None
    return draws.permutation(np.concatenate(members[:kept]))[: 50 if case == "fifty" else None]

"""`dazoo rank`: which backbone's frozen features explain the source's labels best."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from dazoo_plugin_parts.evidence import logme
from dazoo_plugin_predict.features import backbone_features
from dazoo_plugin_readers.survey import say_ignored
from dazoo_plugin_speed.profile import backbone_profile

from dazoo_core import Dataset, DazooError, Domain, load_dataset
from dazoo_core.data import class_names, with_data_objects
from dazoo_core.interfaces import match_names
from dazoo_core.run import Workspace, build_backbone

from .config import RankConfig
from .sampling import part


@dataclass(frozen=True)
class Ranked:
    """One backbone's score, size and speed."""

    name: str
    logme: float
    images: int
    """How many source images the score is from."""
    parameters: int
    width: int
    size: int
    images_per_second: float
    """Without gradient or decoding, on this machine."""
    oracle: dict[str, float]
    """LogME by other domain. It reads their labels, so it must not choose a backbone for them."""


def rank(config: RankConfig | None = None, /, **options: Any) -> list[Ranked]:
    """The backbones by their LogME on the source, best first. Takes a `RankConfig` or its fields."""
    config = RankConfig(**with_data_objects({**(config.given() if config else {}), **options}))
    every_other = [name.lower() for name in config.oracle] == ["all"]
    dataset = load_dataset(config.data, config.source + config.oracle * (not every_other))
    sources = _labelled(dataset, config.source, config.images, source=True)
    rest = [d.name for d in dataset.domains if d.labels and any(d.labels) and d.name not in {s.name for s in sources}]
    others = _labelled(dataset, rest if every_other else config.oracle, config.images, source=False)
    labels = [_numbers(group) for group in (sources, *([other] for other in others))]
    backbones = list({given if isinstance(given, str) else id(given): given for given in config.backbones}.values())
    for backbone in backbones:
        _check_backbone(backbone, config.size)

    workspace, ranking = Workspace(), []
    for backbone in backbones:
        scores = []
        for group, numbers in zip((sources, *([other] for other in others)), labels, strict=True):
            features = [backbone_features(backbone, sample, config.size, config.device, workspace) for sample in group]
            if not all(np.isfinite(block).all() for block in features):
                raise DazooError(f"The features of {backbone} are not finite. Check its weights.")
            scores.append(logme(np.concatenate(features), numbers))
        profile = backbone_profile(backbone, config.size, config.device, workspace)
        oracle = {other.name: score for other, score in zip(others, scores[1:], strict=True)}
        ranking.append(Ranked(logme=scores[0], images=len(labels[0]), oracle=oracle, **profile._asdict()))
    return sorted(ranking, key=lambda ranked: -ranked.logme)


def _labelled(dataset: Dataset, names: Sequence[str], most: int, source: bool) -> list[Domain]:
    """The labelled images of some domains. A source's test split stays unread, as in training."""
    parts = []
    for domain in dataset.named(names):
        say_ignored([domain])
        rows = [row for row, label in enumerate(domain.labels or ()) if label is not None]
        if source and domain.splits:
            rows = [row for row in rows if domain.splits[row] != "test"]
        if not rows:
            raise DazooError(f"LogME needs labels, and {domain.name!r} has none. Put its images in class folders.")
        parts.append(part(domain, rows, most))
    return parts


def _numbers(domains: Sequence[Domain]) -> "np.typing.NDArray[np.intp]":
    classes, labels = class_names(domains), []
    for domain in domains:
        meant = match_names(domain.labels or (), classes)
        labels += [meant[label or ""] for label in domain.labels or ()]
    if len(classes) < 2:
        raise DazooError(
            f"LogME needs two or more classes, but {domains[0].name!r} has only {labels[0]!r}. "
            "Expected images as DOMAIN/CLASS/IMAGE.jpg."
        )
    return np.unique(labels, return_inverse=True)[1]


def _check_backbone(backbone: Any, size: int | None) -> None:
    """Refuse a wrong name, size or weights file, without downloading anything."""
    try:
        with torch.device("meta"), warnings.catch_warnings(action="ignore"):  # loading a file warns that it copies none
            build_backbone(backbone, size, "random")
    except Exception:
        # Some networks read values while they are built. A real mistake shows again here.
        build_backbone(backbone, size, "random")

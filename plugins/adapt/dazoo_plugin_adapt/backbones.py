"""Which backbones to use: one that suits the device, or with a budget the best that fit."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import torch
from dazoo_plugin_parts.evidence import logme
from dazoo_plugin_predict.features import backbone_features
from dazoo_plugin_speed.profile import backbone_profile

from dazoo_core import DazooError, Domain
from dazoo_core.interfaces import name_key, strided
from dazoo_core.progress import duration, note
from dazoo_core.run import backbone_label, choose_device
from dazoo_plugin_adapt.job import Job, read_image
from dazoo_plugin_adapt.outcome import Ranked

SMALL, BASE = "vit_small_patch14_dinov2.lvd142m", "vit_base_patch14_dinov2.lvd142m"
CANDIDATES = {
    SMALL: 6.1,
    "convnext_tiny.fb_in22k": 4.5,
    "vit_small_patch16_224.augreg_in21k_ft_in1k": 4.6,
    BASE: 23.2,
    "convnext_base.fb_in22k": 15.4,
    "vit_large_patch14_dinov2.lvd142m": 81.1,
}
"""Apache-2.0 weights, with their GMACs at 224 px, so that one that cannot fit is not even downloaded."""

_RANKING_SHARE, _FEATURE_SHARE = 0.25, 0.7
_SAMPLE, _LEAST_OF_A_CLASS = 400, 4
_MOST_JOINED = 3


def choose_backbones(job: Job) -> list[Ranked]:
    """Every backbone that was considered: the default one, which is always used, then the best by LogME."""
    default = SMALL if choose_device(job.config.device).type == "cpu" else BASE
    given = list(job.config.backbones)
    if not job.config.budget or len(given) == 1:
        return [Ranked(name=backbone_label(own), used=True) for own in given or [default]]
    names = given or list(dict.fromkeys([default, *CANDIDATES]))
    sample, images = _sample(job), sum(map(len, job.data.domains))
    speeds: dict[str, float] = {}
    found = []
    for name in names:
        guess = speeds[default] * CANDIDATES[name] / CANDIDATES[default] if speeds and not given else 0
        late = job.spent + guess * len(sample) > _RANKING_SHARE * job.config.budget
        if speeds and (late or guess * images > _FEATURE_SHARE * job.left):
            found.append(Ranked(name=name, remark="Not ranked: it would not fit the budget."))
            continue
        try:
            speeds[name] = seconds_an_image(name, job)
        except DazooError as error:
            if given or not speeds:
                raise
            note(f"Left out: {error}")
            found.append(Ranked(name=name, remark=str(error)))
            continue
        found.append(Ranked(name=name, logme=_logme(name, sample, job)))
    # LogME sees only the source. On photographs it prefers supervised features, which alone carry over far worse.
    leader = None if given else default
    found.sort(key=lambda own: (own.name != leader, math.inf if own.logme is None else -own.logme))
    return _that_fit(found, {name: speed * images for name, speed in speeds.items()}, _FEATURE_SHARE * job.left)


def used_backbones(job: Job, ranked: list[Ranked]) -> list[Any]:
    """Those that were chosen, as runs take them."""
    return list(job.config.backbones) if len(job.config.backbones) == 1 else [own.name for own in ranked if own.used]


def seconds_an_image(backbone: Any, job: Job) -> float:
    """Timed on its own, since the cache may answer for a sample but not for the rest."""
    return 1 / backbone_profile(backbone, job.config.size, job.config.device, job.workspace).images_per_second


def _that_fit(ranked: list[Ranked], costs: dict[str, float], seconds: float) -> list[Ranked]:
    """The first, and the next in turn while there is time."""
    used = [ranked[0].name]
    for name in (own.name for own in ranked[1:] if own.name in costs):
        if len(used) < _MOST_JOINED and sum(costs[own] for own in (*used, name)) <= seconds:
            used.append(name)
    if costs[used[0]] > seconds:
        note(f"Unless they are cached, the features alone take about {duration(costs[used[0]])}, which may overrun.")
    return [own.model_copy(update={"used": own.name in used}) for own in ranked]


def _sample(job: Job) -> Domain:
    """Equally many labelled images of each class, spread over the sources."""
    members: dict[str, list[tuple[Domain, int]]] = defaultdict(list)
    for source in job.sources:
        for at, label in enumerate(source.labels or ()):
            members[name_key(label or "")].append((source, at))
    each = max(_SAMPLE // len(members), _LEAST_OF_A_CLASS)
    drawn = [own[int(at)] for own in members.values() for at in strided(len(own), each)]
    labels = [label for label, own in members.items() for _ in own[:each]]
    sample = Domain("sample", [source.paths[at] for source, at in drawn], labels)
    if not any(source.reader for source in job.sources):
        return sample
    return replace(sample, reader=lambda at: read_image(*drawn[at]))


def _logme(name: str, sample: Domain, job: Job) -> float:
    features = torch.from_numpy(backbone_features(name, sample, job.config.size, job.config.device, job.workspace))
    numbers = {label: number for number, label in enumerate(dict.fromkeys(sample.labels or ()))}
    return logme(features, torch.tensor([numbers[label] for label in sample.labels or ()]))

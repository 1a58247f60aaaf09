"""The disk space that cells need, from the shapes of their backbones."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from dazoo_core import Augmentation
from dazoo_core.config import height_width
from dazoo_core.run import Plan
from dazoo_plugin_studies.shapes import META, DryWorkspace

_RECORD_BYTES = 30_000  # a run's result, curves and confusion matrix
_ANSWER_BYTES = 30  # a line of predictions, without its path
_FLOAT_BYTES = 4


class BackboneBytes(NamedTuple):
    """The sizes of a backbone's two parts, and of the trunk's output for one image."""

    trunk: int
    encoder: int
    row: int


class CachedRows(NamedTuple):
    """One domain's images in one store of the cache. Cells that share them have the same `key`."""

    key: Hashable
    rows: int
    bytes: int


def backbone_bytes(plan: Plan, shapes: DryWorkspace) -> BackboneBytes:
    """The sizes of the plan's backbone, as it is cut for the plan's tune mode."""
    backbone = shapes.backbone(plan.config)

    @torch.no_grad()
    def measure() -> BackboneBytes:
        if backbone.trunk is None:
            return BackboneBytes(0, _state_bytes(backbone.encoder), 0)
        row = backbone.trunk(torch.zeros(1, 3, *height_width(plan.size), device=META))
        return BackboneBytes(_state_bytes(backbone.trunk), _state_bytes(backbone.encoder), row.numel() * _FLOAT_BYTES)

    return shapes.remembered("bytes", id(backbone), measure)


def run_bytes(plan: Plan, shapes: DryWorkspace) -> int:
    """The size of a run's folder, with the standard neck and head. A method's further networks are not counted."""
    width, neck, target = shapes.backbone(plan.config).encoder.width, plan.method.config.neck, plan.task.target
    new_weights = width * neck + (neck or width) * len(plan.task.classes)
    predictions = (len(target.origins[0].paths[0]) + _ANSWER_BYTES) * len(target)
    return backbone_bytes(plan, shapes).encoder + new_weights * _FLOAT_BYTES + predictions + _RECORD_BYTES


def cached_rows(plan: Plan, shapes: DryWorkspace) -> Iterator[CachedRows]:
    """What the plan reads from the cache: decoded pixels or, with a frozen trunk, its outputs for each view."""
    needs, plain = plan.needs, plan.recipe("plain")
    sides = (plan.task.source, needs.source_views), (plan.task.target, needs.target_views * needs.target)
    for samples, views in sides:
        counts = np.bincount(samples.domains, minlength=len(samples.origins)).tolist()
        for domain, count in zip(samples.origins, counts, strict=True):
            if plan.config.tune == "all":
                yield CachedRows((id(domain), plan.side), count, count * math.prod(height_width(plan.side)) * 3)
                continue
            recipes: set[Augmentation] = {plain, *map(plan.recipe, views)}
            for recipe in recipes:
                rows = count * (1 if recipe == plain else plan.config.cached_views)
                key = id(domain), plan.side, id(shapes.backbone(plan.config)), recipe
                yield CachedRows(key, rows, rows * backbone_bytes(plan, shapes).row)


def _state_bytes(module: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in module.state_dict().values())

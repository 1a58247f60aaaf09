"""Backbones without weights, so that a grid can be checked and costed before anything is downloaded."""

import copy
import dataclasses
import functools
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch

from dazoo_core import RunConfig
from dazoo_core.config import Size
from dazoo_core.run import SplitBackbone, Workspace, split_backbone

Value = TypeVar("Value")

META = torch.device("meta")
_MADE_FROM_WEIGHTS = ("backbone", "pipeline", "table", "class embeddings")


class DryWorkspace(Workspace):
    """Its backbones have shapes but no values. All else that it learns, it shares with a real workspace."""

    def __init__(self, real: Workspace | None = None) -> None:
        super().__init__()
        self._real = real or Workspace()

    def remembered(self, kind: str, key: Hashable, make: Callable[[], Value]) -> Value:
        if kind in _MADE_FROM_WEIGHTS:
            return super().remembered(kind, key, make)
        return self._real.remembered(kind, key, make)

    def backbone(self, config: RunConfig) -> SplitBackbone:
        given = config.backbone, config.tune, config.size, config.weights
        if config.start or not isinstance(config.backbone, str):
            real = self._real.backbone(config)
            return self.remembered("shapes", id(real), lambda: (real, _emptied(real)))[1]
        # A file of weights can change, and is read to see whether it fits.
        build = _without_weights if "@" in config.backbone or config.weights else _published_without_weights
        return self._real.remembered("shapes", given, lambda: build(*given))


def _without_weights(name: str, tune: Any, size: Size | None, weights: str | None) -> SplitBackbone:
    try:
        with META, warnings.catch_warnings(action="ignore"):  # loading a file into it warns that nothing is copied
            backbone = split_backbone(name, tune, size, weights or "random")
    except Exception:
        # Some networks read values while they are built. A real mistake shows again here.
        backbone = split_backbone(name, tune, size, weights or "random")
        return _emptied(backbone)
    return _marked(backbone)


_published_without_weights = functools.lru_cache(maxsize=64)(_without_weights)


def _emptied(backbone: SplitBackbone) -> SplitBackbone:
    trunk, encoder = copy.deepcopy((backbone.trunk, backbone.encoder))
    return _marked(dataclasses.replace(backbone, trunk=trunk and trunk.to(META), encoder=encoder.to(META)))


def _marked(backbone: SplitBackbone) -> SplitBackbone:
    def no_text(prompts: Sequence[str]) -> torch.Tensor:
        return torch.zeros(len(prompts), backbone.encoder.width)

    marked = dataclasses.replace(backbone, embed_text=backbone.embed_text and no_text)
    vars(marked).update(digest="shapes only", behaviour=())
    return marked

"""Filling a cache, in this version or in release 0.1.0."""

import time
from typing import Any

import dazoo_core
from dazoo_core.run.workspace import Workspace


def fill_rate(folder: str, warm_up: str, backbone: str) -> float:
    """Images a second, with hashing and decoding, after another folder has built the backbone and woken the device."""
    backbone_features: Any = getattr(dazoo_core, "backbone_features", None)  # where 0.1.0 has it
    if not backbone_features:
        from dazoo_plugin_predict.features import backbone_features as function

        backbone_features = function
    workspace = Workspace()
    backbone_features(backbone, dazoo_core.read_domain(warm_up), 224, workspace=workspace)
    domain, started = dazoo_core.read_domain(folder), time.perf_counter()
    backbone_features(backbone, domain, 224, workspace=workspace)
    return len(domain) / (time.perf_counter() - started)

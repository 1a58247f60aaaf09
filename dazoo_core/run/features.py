"""A backbone's frozen features, through the cache that `--tune head` runs use."""

from pathlib import Path
from typing import Any

import numpy as np

from dazoo_core.config import RunConfig
from dazoo_core.data.samples import NO_LABEL, Samples
from dazoo_core.data.store import Array
from dazoo_core.interfaces.dataset import Domain
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import tuned_for


def backbone_features(
    backbone: Any, domain: Domain, size: int | None = None, device: str = "auto", workspace: Workspace | None = None
) -> Array:
    """`(len(domain), width)` features of the plain images, in the domain's order.

    Pass one `workspace` to several calls, and the backbone is built only once.
    """
    workspace = workspace or Workspace()
    config = RunConfig(out=Path(), target=(domain.name,), backbone=backbone, tune="head", size=size, device=device)
    pipeline = workspace.pipeline(config, workspace.backbone(config).size)
    samples = Samples.of([domain], [workspace.keys(domain)], [np.full(len(domain), NO_LABEL)])
    with tuned_for(pipeline.device):
        return workspace.table(pipeline, samples).take(np.argsort(samples.rows))

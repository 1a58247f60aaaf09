"""A backbone's or a trained model's features, through the cache that runs use."""

import copy
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dazoo_core.config import RunConfig
from dazoo_core.data.feed import Images
from dazoo_core.data.inputs import block_size
from dazoo_core.data.samples import NO_LABEL, Samples
from dazoo_core.data.store import Array
from dazoo_core.interfaces.dataset import Domain
from dazoo_core.run.backbones import backbone_column
from dazoo_core.run.workspace import Workspace
from dazoo_core.training.devices import place, tuned_for
from dazoo_core.training.evaluation import sweep


def backbone_features(
    backbone: Any, domain: Domain, size: int | None = None, device: str = "auto", workspace: Workspace | None = None
) -> Array:
    """`(len(domain), width)` features of the plain images, in the domain's order.

    Pass one `workspace` to several calls, and the backbone is built only once.
    """
    workspace = workspace or Workspace()
    config = _frozen(backbone, size, device)
    pipeline, samples = workspace.pipeline(config, workspace.backbone(config).size), _samples(domain, workspace)
    with tuned_for(pipeline.device):
        return workspace.table(pipeline, samples).take(np.argsort(samples.rows))


class Profile(NamedTuple):
    """A backbone's pinned name, size and speed."""

    name: str
    parameters: int
    width: int
    size: int
    images_per_second: float
    """Without gradient or decoding, on this machine."""


def backbone_profile(
    backbone: Any, size: int | None = None, device: str = "auto", workspace: Workspace | None = None
) -> Profile:
    """Count a backbone's weights, and time it on a few blank images."""
    workspace, config = workspace or Workspace(), _frozen(backbone, size, device)
    built = workspace.backbone(config)
    pipeline = workspace.pipeline(config, built.size)
    images = pipeline.images(np.zeros((block_size(built.size, pipeline.device), built.size, built.size, 3), np.uint8))
    with tuned_for(pipeline.device):
        pipeline.through_trunk(images[:1])
        seconds = min(timeit.repeat(lambda: pipeline.through_trunk(images).sum().item(), number=1, repeat=2))
    count = sum(weight.numel() for weight in built.trunk.parameters()) if built.trunk else 0
    return Profile(backbone_column(config, built.name), count, built.encoder.width, built.size, len(images) / seconds)


def run_features(run: str | Path, domain: Domain, device: str = "auto", workspace: Workspace | None = None) -> Array:
    """The `(len(domain), width)` features that a saved run's head reads, in the domain's order."""
    workspace = workspace or Workspace()
    config = RunConfig(out=Path(), target=(domain.name,), start=Path(run), device=device)
    model, samples = workspace.start(config), _samples(domain, workspace)
    pipeline = workspace.pipeline(config.model_copy(update={"tune": model.method.task.tune}), model.side)
    method = copy.deepcopy(model.method)
    place(method, pipeline.device, pipeline.dtype)
    with tuned_for(pipeline.device):
        images = Images(pipeline, workspace.table(pipeline, samples), np.argsort(samples.rows))
        return sweep(method, images, method.embed)[0].numpy()


def _frozen(backbone: Any, size: int | None, device: str) -> RunConfig:
    return RunConfig(out=Path(), target=("any",), backbone=backbone, tune="head", size=size, device=device)


def _samples(domain: Domain, workspace: Workspace) -> Samples:
    return Samples.of([domain], [workspace.keys(domain)], [np.full(len(domain), NO_LABEL)])

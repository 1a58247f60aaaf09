"""What a cell's steps take on this machine, from a few real ones with random weights on images of noise."""

import functools
import itertools
import os
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from dazoo_plugin_speed.profile import backbone_profile
from PIL import Image

from dazoo_core import Context, Dataset, DazooError, Domain, Method, RunConfig, quiet, train
from dazoo_core.run import Plan, Workspace, choose_device

_CLASSES = ("a", "b", "c", "d")
_IMAGES_OF_A_CLASS = 4  # enough to hold one out, or to label one
_SMALL_BATCH = 4  # a CPU's time grows in step with the batch, so a backbone is timed on a small one
_LEAST_STEPS, _ENOUGH_SECONDS = 3, 0.2


class _TimedEnoughError(Exception):
    """Ends a trial before it evaluates or saves anything."""


def step_seconds(plan: Plan, workspace: Workspace) -> float | None:
    """The time of one step of the plan's first stage, or `None` if its method cannot work on so few images."""
    config, cls, starts = plan.config, plan.method.cls, list[float]()
    lr_factor = cls.lr_factor

    def note_the_step(method: Method, ctx: Context) -> float:
        next(method.parameters()).sum().item()  # waits for the device
        starts.append(time.perf_counter())
        if len(starts) > _LEAST_STEPS and starts[-1] - starts[1] > _ENOUGH_SECONDS:
            raise _TimedEnoughError
        return lr_factor(method, ctx)

    is_slow = config.tune != "head" and choose_device(config.device).type == "cpu"
    batch = min(plan.batch, _SMALL_BATCH * len(config.source)) if is_slow else plan.batch
    with (
        tempfile.TemporaryDirectory(prefix="dazoo-") as scratch,
        mock.patch.dict(os.environ, DAZOO_CACHE=str(Path(scratch, "cache"))),
        mock.patch.object(cls, "lr_factor", note_the_step),
        quiet(),
        suppress(_TimedEnoughError, DazooError),
    ):
        train(_miniature(plan, batch, Path(scratch, "run")), workspace=workspace)
    # The first step also warms up.
    times = [after - before for before, after in itertools.pairwise(starts[1:])]
    return statistics.median(times) * plan.batch / batch if times else None


def trunk_seconds(plan: Plan, workspace: Workspace) -> float:
    """The time that one image takes through the plan's whole backbone, without gradient."""
    backbone = _with_random_weights(plan.config.backbone)
    return 1 / backbone_profile(backbone, plan.size, plan.config.device, workspace).images_per_second


def _miniature(plan: Plan, batch: int, out: Path) -> RunConfig:
    config = plan.config
    sources = tuple(f"source{number}" for number in range(len(config.source)))
    changes = {
        "data": _noise((*sources, "target")),
        "source": sources,
        "target": ("target",),
        "known": _CLASSES[:-1] if config.known else (),
        "shots": 1 if config.setting == "semi-supervised" else None,
        "clusters": None,
        "backbone": _with_random_weights(config.backbone),
        "weights": None,
        "head_init": None,
        "steps": max(plan.steps, 4 * _LEAST_STEPS),
        "batch": batch,
        "holdout": 1 / _IMAGES_OF_A_CLASS,
        "select": "last",
        "cached_views": 2,
        "procs": 1,
        "compile": False,
        "loggers": (),
        "tensorboard": False,
        "out": out,
    }
    return RunConfig(**config.given() | changes)


def _with_random_weights(backbone: Any) -> Any:
    return f"{backbone.partition('@')[0]}@random" if isinstance(backbone, str) else backbone


@functools.cache
def _noise(names: tuple[str, ...]) -> Dataset:
    labels = list(_CLASSES) * _IMAGES_OF_A_CLASS
    paths = [str(number) for number in range(len(labels))]
    domains = [Domain(name, paths, labels, reader=functools.partial(_image, at)) for at, name in enumerate(names)]
    return Dataset("noise", domains)


def _image(domain: int, index: int) -> Image.Image:
    return Image.fromarray(np.random.default_rng([domain, index]).integers(0, 256, (32, 32, 3), np.uint8))

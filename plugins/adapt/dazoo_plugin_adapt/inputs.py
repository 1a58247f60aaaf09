"""From what the user gives to labelled sources, and a target that has no labels."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.given import as_domain
from dazoo_plugin_readers.survey import survey
from PIL import Image

from dazoo_core import Dataset, DazooError, Domain, Model, RunConfig, load, load_dataset
from dazoo_core.data import absolute, read_image, to_rgb
from dazoo_core.errors import listing
from dazoo_core.files import digest
from dazoo_core.interfaces import match_names, name_key
from dazoo_core.nn import state_digest
from dazoo_core.run import Workspace
from dazoo_plugin_adapt.config import AdaptConfig

UNKNOWN = "unknown"
IMAGE_OPTIONS = ("size", "fit", "bands", "precision")


class Inputs:
    """The checked inputs of one adaptation.

    Target images are numbered in the order of their content's hash, since their paths may betray their classes.
    """

    def __init__(self, config: AdaptConfig, workspace: Workspace) -> None:
        self.config, self.workspace, self.started = config, workspace, time.monotonic()
        self.start = _start(config)
        self.sources = _sources(config.labelled)
        self.target = _target(config.unlabelled, self.sources)
        if config.skip_unreadable:
            *self.sources, self.target = map(workspace.readable, [*self.sources, self.target])
        self.data = Dataset("folders", [*self.sources, self.target])
        self.order = np.argsort(workspace.keys(self.target), kind="stable")
        """Each target image's index in `target`."""
        self.paths = [self.target.paths[row] for row in self.order.tolist()]
        self.labelled = workspace.task(self.run()).source if self.sources else None
        """The source images, with their class numbers."""
        self.classes = list(self.start.classes if self.start else workspace.task(self.run()).classes)
        self.answers = self.classes + [UNKNOWN] * (config.setting == "open-set")
        self.findings = survey(self.sources, [self.target], workspace)
        if self.start and self.labelled:
            numbers = _numbers_in_start(workspace.task(self.run()).classes, self.classes)
            self.labelled = replace(self.labelled, labels=numbers[self.labelled.labels])

    @property
    def spent(self) -> float:
        """Seconds since the start."""
        return time.monotonic() - self.started

    @cached_property
    def short_paths(self) -> list[str]:
        """Each target image's path within its folder, which says nothing about the user's machine."""
        if self.target.reader:
            return [Path(path).name if Path(path).is_absolute() else path for path in self.paths]
        given = self.config.unlabelled
        is_folder = isinstance(given, str | Path) and absolute(given).is_dir()
        paths = list(map(absolute, self.paths))
        root = absolute(given) if is_folder else os.path.commonpath({path.parent for path in paths})
        return [Path(os.path.relpath(path, root)).as_posix() for path in paths]

    def read(self, at: int, side: int) -> Image.Image:
        """A target image, perhaps scaled down toward that side."""
        return to_rgb(read_image(self.target, int(self.order[at]), side)[0])

    def run(self, **changes: Any) -> RunConfig:
        """A run on this task: by default on frozen features, judged once."""
        shared = {name: getattr(self.config, name) for name in ("out", "setting", "device", "seed", *IMAGE_OPTIONS)}
        task = {"data": self.data, "source": [source.name for source in self.sources], "target": [self.target.name]}
        return RunConfig.model_validate(shared | task | {"tune": "head", "select": "last"} | changes)

    def hashes(self) -> dict[str, str]:
        """What a further round must have in common with the first, beside the backbone."""
        options = self.config.model_dump(mode="json", include={"setting", "seed", "methods", *IMAGE_OPTIONS})
        source, keys = self.labelled, self.workspace.keys(self.target)[self.order]
        images = source and (source.content, source.labels.tolist(), source.domains.tolist())
        return {name: digest(value) for name, value in options.items()} | {
            "run to start from": state_digest(self.start.method) if self.start else "",
            "labelled images": digest(images, self.classes),
            "unlabelled images": digest(keys.tobytes(), self.short_paths),
        }


def _start(config: AdaptConfig) -> Model | None:
    if not config.start:
        if not config.labelled:
            raise DazooError("Give two folders, LABELLED and UNLABELLED, or UNLABELLED and a saved run as --start.")
        return None
    if fixed := [f"--{name}" for name in ("backbones", "budget", "methods", *IMAGE_OPTIONS) if name in config.given()]:
        raise DazooError(f"--start brings its backbone and the way that it reads images. Drop {listing(fixed)}.")
    if config.out.resolve() == (config.start.parent if config.start.is_file() else config.start).resolve():
        raise DazooError(f"{config.out} holds the run to start from, which is kept as it is. Choose another --out.")
    model = load(config.start)
    if model.method.task.setting == "clustering":
        raise DazooError(f"{config.start} has clusters, not classes. Start from a classifier.")
    return model


def _numbers_in_start(classes: Sequence[str], saved: Sequence[str]) -> np.ndarray:
    matched = match_names(classes, saved)
    if odd := [name for name in classes if name not in matched] + sorted(set(saved) - set(matched.values())):
        raise DazooError(
            f"The saved run and the labelled images do not have the same classes ({listing(odd)}). "
            "Rename the folders, or drop either LABELLED or --start."
        )
    return np.array([saved.index(matched[name]) for name in classes])


def _sources(given: Sequence[Any]) -> list[Domain]:
    paths = [os.fspath(images) for images in given if isinstance(images, str | os.PathLike)]
    objects = [images for images in given if not isinstance(images, str | os.PathLike)]
    return [
        *(load_dataset(None, paths).domains if paths else ()),
        *(
            as_domain(images, None if isinstance(images, Domain) else f"source-{at}")
            for at, images in enumerate(objects, 1)
        ),
    ]


def _target(given: Any, sources: Sequence[Domain]) -> Domain:
    target = as_domain(given, labelled=False)
    for source in sources if not target.reader else ():
        shared = len(set(target.paths).intersection(source.paths))
        if shared and not shared == len(target) == len(source):
            raise DazooError(
                f"The folders {source.name!r} and {target.name!r} lie one inside the other, so {shared:,} images "
                "would be both labelled and unlabelled. Put the folders side by side."
            )
    name, taken = target.name, {name_key(source.name) for source in sources}
    while name_key(name) in taken:
        name += "-unlabelled"
    return replace(target, name=name)

"""From the user's folders to a task in which the target has no labels."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_readers.folders import image_files
from PIL import Image

from dazoo_core import Dataset, DazooError, Domain, RunConfig, load_dataset
from dazoo_core.data import to_rgb
from dazoo_core.interfaces import name_key
from dazoo_core.run import Workspace
from dazoo_plugin_adapt.config import AdaptConfig


@dataclass(frozen=True)
class Job:
    """What the steps of one adaptation share."""

    config: AdaptConfig
    data: Dataset
    """The sources, then the target."""
    started: float
    workspace: Workspace

    @classmethod
    def of(cls, config: AdaptConfig, workspace: Workspace) -> "Job":
        """List the folders, and start the clock."""
        started, sources = time.monotonic(), _sources(config.labelled)
        return cls(config, Dataset("folders", [*sources, _target(config.unlabelled, sources)]), started, workspace)

    @property
    def sources(self) -> Sequence[Domain]:
        return self.data.domains[:-1]

    @property
    def target(self) -> Domain:
        return self.data.domains[-1]

    @property
    def spent(self) -> float:
        """Seconds since the start."""
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        """Seconds of the budget that are not yet spent. 0 without one."""
        return max(0.0, (self.config.budget or 0) - self.spent)

    def run(self, **changes: Any) -> RunConfig:
        """A run on this task: by default on frozen features, judged once."""
        shared = {name: getattr(self.config, name) for name in ("out", "setting", "size", "device", "seed")}
        task = {"data": self.data, "source": [source.name for source in self.sources], "target": [self.target.name]}
        return RunConfig.model_validate(shared | task | {"tune": "head", "select": "last"} | changes)


def read_image(domain: Domain, at: int, side: int | None = None) -> Image.Image:
    """One of a domain's images."""
    return to_rgb(domain.reader(at)) if domain.reader else open_image(domain.paths[at], side)


def _sources(given: Sequence[Any]) -> list[Domain]:
    folders = [str(own) for own in given if not isinstance(own, Domain)]
    return [*(load_dataset(None, folders).domains if folders else ()), *(d for d in given if isinstance(d, Domain))]


def _target(given: Any, sources: Sequence[Domain]) -> Domain:
    target = given if isinstance(given, Domain) else _unlabelled_folder(given, sources)
    name, taken = target.name, {name_key(source.name) for source in sources}
    while name_key(name) in taken:
        name += "-unlabelled"
    return replace(target, name=name, labels=None, splits=None, columns={})


def _unlabelled_folder(given: str | Path, sources: Sequence[Domain]) -> Domain:
    folder = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100 (resolve() would rename a linked folder)
    if not folder.is_dir():
        raise DazooError(f"There is no folder {folder}. The last argument is the folder of unlabelled images.")
    if not (paths := image_files(folder)):
        raise DazooError(f"There are no images in {folder}. Check the path and the files' extensions.")
    for source in sources:
        shared = len(set(paths).intersection(source.paths))
        if shared and not shared == len(paths) == len(source):
            raise DazooError(
                f"The folders {source.name!r} and {folder.name!r} lie one inside the other, so {shared:,} images "
                "would be both labelled and unlabelled. Put the folders side by side."
            )
    return Domain(folder.name, paths)

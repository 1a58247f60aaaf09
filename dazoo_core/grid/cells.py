"""Crossing methods, backbones, tasks and seeds."""

import itertools
from collections.abc import Sequence
from typing import Any

from dazoo_core.config import GridConfig, RunConfig, SharedConfig
from dazoo_core.data.layouts import load_dataset
from dazoo_core.errors import DazooError
from dazoo_core.grid.variants import check_options, method_variants, shared_defaults
from dazoo_core.interfaces.dataset import Dataset
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note
from dazoo_core.run.methods import method_class
from dazoo_core.run.workspace import Workspace

TaskNames = tuple[tuple[str, ...], tuple[str, ...]]


def grid_cells(config: GridConfig, workspace: Workspace | None = None) -> list[RunConfig]:
    """One config for each cell, backbone by backbone."""
    methods = listed_methods(config.methods)
    check_options(config, methods)
    return crossed(config, grid_tasks(config, grid_dataset(config, workspace or Workspace())), methods)


def crossed(config: GridConfig, tasks: Sequence[TaskNames], methods: Sequence[Any]) -> list[RunConfig]:
    """The grid's backbones and seeds crossed with some tasks and with each variant of some methods."""
    shared = {name: value for name, value in config.given().items() if name in SharedConfig.model_fields}
    variants = [shared_defaults(config) | shared | own for method in methods for own in method_variants(config, method)]
    return [
        RunConfig(**own, backbone=backbone, source=source, target=target, seed=seed)
        for backbone in config.backbones
        for seed in dict.fromkeys(config.seeds)
        for source, target in tasks
        for own in variants
    ]


def grid_dataset(config: GridConfig, workspace: Workspace) -> Dataset:
    """The grid's data set."""
    if config.data is None:
        raise DazooError("A grid needs DATA: a folder of domains, a manifest or NAME:FOLDER.")
    if isinstance(config.data, Dataset):
        return config.data
    return workspace.remembered("dataset", config.data, lambda: load_dataset(config.data))


def grid_tasks(config: GridConfig, dataset: Dataset) -> list[TaskNames]:
    """The tasks that were asked for, or the usual ones."""
    default = "leave-one-out" if config.setting in ("generalization", "clustering") else "pairs"
    return parse_tasks(config.tasks or dataset.tasks or (default,), dataset, config.setting == "online")


def parse_tasks(texts: Sequence[str], dataset: Dataset, streams: bool = False) -> list[TaskNames]:
    """Sources and targets from `pairs`, `leave-one-out` and `A+B:C`, each task once. Streams keep their order."""
    names = [domain.name for domain in dataset.domains]
    labelled = [d.name for d in dataset.domains if d.labels and any(d.labels)] or names
    tasks: list[TaskNames] = []
    for text in texts:
        if text.lower() == "pairs":
            tasks += [((a,), (b,)) for a, b in itertools.product(labelled, names) if a != b]
        elif text.lower() == "leave-one-out":
            tasks += [(rest, (name,)) for name in names if (rest := tuple(n for n in labelled if n != name))]
        elif text.count(":") == 1:
            source, target = (_side(side, dataset) for side in text.split(":"))
            tasks.append((tuple(sorted(source)), target if streams else tuple(sorted(target))))
        else:
            raise DazooError(f"Cannot read the task {text!r}. Write pairs, leave-one-out, or SOURCE+SOURCE:TARGET.")
    if not tasks:
        raise DazooError(f"{dataset.name} has only the domain {names[0]!r}. Give the folder that holds all domains.")
    return list(dict.fromkeys(tasks))


def _side(text: str, dataset: Dataset) -> tuple[str, ...]:
    parts = [text] if any(domain.name == text for domain in dataset.domains) else text.split("+")
    return tuple(dict.fromkeys(dataset.domain(part.strip()).name for part in parts))


def listed_methods(given: Sequence[Any]) -> list[Any]:
    """Each method once, with `all` spelled out."""
    methods = []
    for method in given:
        if str(method).lower() != "all":
            methods.append(method.lower() if isinstance(method, str) else method)
            continue
        for plugin in registry().plugins:
            if plugin.error:
                note(f"Left out the broken plugin {plugin.distribution}: {plugin.error}")
        for name in sorted(registry().names("methods"), key=lambda name: name != "source-only"):
            try:
                method_class(name)
                methods.append(name)
            except DazooError as error:
                note(f"Left out: {error}")
    return list(dict.fromkeys(methods))

"""Crossing methods, backbones, tasks and seeds."""

import itertools
from collections.abc import Sequence
from typing import Any

from dazoo_core.config import GridConfig, RunConfig, SharedConfig, rejoined
from dazoo_core.data.layouts import load_dataset
from dazoo_core.errors import DazooError
from dazoo_core.interfaces.dataset import Dataset, name_key
from dazoo_core.plugins.extensions import extension
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note
from dazoo_core.run.methods import method_class
from dazoo_core.run.workspace import Workspace

TaskNames = tuple[tuple[str, ...], tuple[str, ...]]
"""A task's sources and targets."""

MOST_CELLS = 100_000
"""Every cell is planned before any trains, and this many take some minutes and about a gigabyte."""


def grid_cells(config: GridConfig, workspace: Workspace | None = None) -> list[RunConfig]:
    """The config of each cell of a grid, backbone by backbone.

    Args:
        config: The grid. Options by method, sweeps and searches come from the `studies` plugin.
        workspace: Data sets that are already read.

    Returns:
        Configs for `run_cells` or `dry_run`.

    Example:
        >>> len(grid_cells(GridConfig(data="images", methods="source-only", tasks="a:b", seeds="0,1", out="grid")))
        2
    """
    workspace = workspace or Workspace()
    tasks = grid_tasks(config, grid_dataset(config, workspace))
    if config.start:  # so that even the cells that do not apply are listed under the saved backbone
        saved = workspace.start(config)
        given = {"backbones": (saved.backbone.name,), "tune": saved.method.task.tune} | config.given()
        config = config.model_copy(update=given)
    if config.options or config.variants or config.sweep or config.search or config.trials:
        return extension("sweep")(config, tasks)
    return crossed(config, tasks, [{"method": method} for method in listed_methods(config.methods)])


def crossed(config: GridConfig, tasks: Sequence[TaskNames], variants: Sequence[dict[str, Any]]) -> list[RunConfig]:
    """The grid's backbones and seeds crossed with tasks and variants. A variant is some `RunConfig` fields."""
    shared = {name: value for name, value in config.given().items() if name in SharedConfig.model_fields}
    seeds = dict.fromkeys(config.seeds)
    check_cell_count(len(config.backbones) * len(seeds) * len(tasks) * len(variants))
    return [
        RunConfig(**shared | variant, backbone=backbone, source=source, target=target, seed=seed)
        for backbone, seed, (source, target), variant in itertools.product(config.backbones, seeds, tasks, variants)
    ]


def check_cell_count(count: int) -> None:
    """Refuse more cells than one command can plan, before any is made."""
    if count > MOST_CELLS:
        raise DazooError(
            f"This grid has at least {count:,} cells, and the limit is {MOST_CELLS:,}. "
            "List fewer values, draw some of a search's with --trials, or add to one --out in several commands."
        )


def grid_dataset(config: GridConfig, workspace: Workspace) -> Dataset:
    """The grid's data set."""
    if config.data is None:
        raise DazooError("A grid needs DATA: a folder of domains, a manifest or NAME:FOLDER.")
    if isinstance(config.data, Dataset):
        return config.data
    return workspace.remembered("dataset", config.data, lambda: load_dataset(config.data))


def grid_tasks(config: GridConfig, dataset: Dataset) -> list[TaskNames]:
    """The tasks that were asked for, or the usual ones."""
    if config.start:  # the saved run stands for the source, so a task needs only its targets
        texts = config.tasks or [text for text in dataset.tasks if config.setting == "online" and ":" in text]
        targets = [text.rpartition(":")[2] for text in texts] or [domain.name for domain in dataset.domains]
        return list(dict.fromkeys(((), _side(text, dataset)) for text in targets))
    default = "leave-one-out" if config.setting in ("generalization", "clustering") else "pairs"
    return parse_tasks(config.tasks or dataset.tasks or (default,), dataset, config.setting == "online")


def parse_tasks(texts: Sequence[str], dataset: Dataset, streams: bool = False) -> list[TaskNames]:
    """Sources and targets from `pairs`, `leave-one-out` and `A+B:C`, each task once. Streams keep their order."""
    names = [domain.name for domain in dataset.domains]
    labelled = [d.name for d in dataset.domains if d.labels and any(d.labels)] or names
    tasks: list[TaskNames] = []
    for text in rejoined(texts, lambda text: _is_task(text, dataset)):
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


def _is_task(text: str, dataset: Dataset) -> bool:
    """Whether it names only domains, as a task does that was split at a comma in a domain's name."""
    keys = {name_key(domain.name) for domain in dataset.domains}
    return keys.issuperset(map(name_key, text.replace(":", "+").split("+")))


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

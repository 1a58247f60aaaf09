"""Crossing methods, backbones, tasks and seeds."""

import itertools
from collections.abc import Sequence
from typing import Any

from dazoo_core.config import GridConfig, RunConfig, SharedConfig
from dazoo_core.data.layouts import load_dataset
from dazoo_core.errors import DazooError, unknown_name
from dazoo_core.interfaces.dataset import Dataset
from dazoo_core.plugins.registry import registry
from dazoo_core.progress import note
from dazoo_core.run.methods import method_class, method_name
from dazoo_core.run.workspace import Workspace

EVERY_METHOD = "method"

TaskNames = tuple[tuple[str, ...], tuple[str, ...]]


def grid_cells(config: GridConfig, workspace: Workspace | None = None) -> list[RunConfig]:
    """One config for each cell, backbone by backbone."""
    if config.data is None:
        raise DazooError("A grid needs DATA: a folder of domains, a manifest or NAME:FOLDER.")
    dataset = config.data
    if not isinstance(dataset, Dataset):
        dataset = (workspace or Workspace()).remembered("dataset", config.data, lambda: load_dataset(config.data))
    default = "leave-one-out" if config.setting in ("generalization", "clustering") else "pairs"
    tasks = parse_tasks(config.tasks or (default,), dataset)
    methods = _methods(config.methods)
    options = _method_options(methods, config.options)
    shared = {name: value for name, value in config.given().items() if name in SharedConfig.model_fields}
    shared.pop("options", None)
    return [
        RunConfig(**shared, backbone=backbone, source=source, target=target, method=method, options=own, seed=seed)
        for backbone in config.backbones
        for seed in dict.fromkeys(config.seeds)
        for source, target in tasks
        for method, own in zip(methods, options, strict=True)
    ]


def parse_tasks(texts: Sequence[str], dataset: Dataset) -> list[TaskNames]:
    """Sources and targets from `pairs`, `leave-one-out` and `A+B:C`, each task once."""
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
            tasks.append((source, target))
        else:
            raise DazooError(f"Cannot read the task {text!r}. Write pairs, leave-one-out, or SOURCE+SOURCE:TARGET.")
    if not tasks:
        raise DazooError(f"{dataset.name} has only the domain {names[0]!r}. Give the folder that holds all domains.")
    return list(dict.fromkeys(tasks))


def _side(text: str, dataset: Dataset) -> tuple[str, ...]:
    parts = [text] if any(domain.name == text for domain in dataset.domains) else text.split("+")
    return tuple(sorted({dataset.domain(part.strip()).name for part in parts}))


def _methods(given: Sequence[Any]) -> list[Any]:
    methods = []
    for method in given:
        if method != "all":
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


def _method_options(methods: Sequence[Any], options: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Each method's options. One that no method of the grid would take is an error."""
    options = {owner.lower(): {k.replace("-", "_"): v for k, v in own.items()} for owner, own in options.items()}
    fields = [method_class(method)[0].config_class().model_fields for method in methods]
    owners = [
        (method_name(method), method) if isinstance(method, str) else (method_name(method),) for method in methods
    ]
    for owner in options.keys() - {EVERY_METHOD, *itertools.chain(*owners)}:
        raise unknown_name("method in --set", owner, {EVERY_METHOD, *itertools.chain(*owners)})
    common = options.get(EVERY_METHOD, {})
    for key in common.keys() - set().union(*fields):
        raise unknown_name("option", key, set().union(*fields))
    return [
        {key: value for key, value in common.items() if key in own}
        | {key: value for name in names for key, value in options.get(name, {}).items()}
        for own, names in zip(fields, owners, strict=True)
    ]

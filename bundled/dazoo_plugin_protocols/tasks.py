"""A task's classes and images in each setting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dazoo_core import ClassSplit, Dataset, DazooError, RunConfig
from dazoo_core.config import rejoined
from dazoo_core.data import LEFT_OUT, NO_LABEL, UNKNOWN, TaskData, TaskDomains, class_names
from dazoo_core.errors import listing, unknown_name
from dazoo_core.interfaces import match_names, name_key
from dazoo_core.settings import OPEN_SETTINGS
from dazoo_plugin_protocols.target_labels import with_shots, with_stream


def protocol_task(domains: TaskDomains, config: RunConfig) -> TaskData:
    """The task that a config's setting makes of some domains."""
    _check_options(domains.dataset, config)
    if domains.dataset.new_classes:
        return _retrieval(domains)
    if config.setting in OPEN_SETTINGS:
        return _open_set(domains, config.known)
    if config.setting == "partial":
        return _partial(domains, config.known)
    if config.setting == "clustering":
        return _clustering(domains, config.clusters)
    if config.setting == "online":
        return with_stream(domains.closed_set(), config.stream)
    return with_shots(domains.closed_set(), config.shots, config.seed)


def _check_options(dataset: Dataset, config: RunConfig) -> None:
    if config.known and config.setting not in (*OPEN_SETTINGS, "partial"):
        raise DazooError("--known applies to --setting open-set, partial or universal. Add one, or drop --known.")
    for option, setting in {"clusters": "clustering", "shots": "semi-supervised", "stream": "online"}.items():
        if getattr(config, option) and config.setting != setting:
            raise DazooError(f"--{option} applies to --setting {setting}. Add that, or drop --{option}.")
    if config.start and config.setting == "semi-supervised":
        raise DazooError("Shots are trained on beside the source, which --start does not read. Give --source instead.")
    if dataset.new_classes and config.setting not in ("closed-set", "generalization", "source-free"):
        raise DazooError(f"{dataset.name} has no {config.setting} task: its targets share no class with its sources.")


def _open_set(domains: TaskDomains, known: Sequence[str]) -> TaskData:
    """The model learns the known classes. The target's other classes share one more number, or are left out."""
    every = domains.source_classes()
    split = _class_split(domains.dataset, known, every)
    classes = [name for name in every if name in (split.known or every)]
    if domains.saved_classes and len(classes) < len(every):
        raise DazooError(f"The saved run knows {listing(every)}, which --known cannot change. Drop --known.")
    if UNKNOWN in map(name_key, classes):
        raise DazooError("In an open-set task no source class may be named 'unknown'. Leave it out of --known.")
    numbers = dict.fromkeys(every, LEFT_OUT) | {name: number for number, name in enumerate(classes)}
    others = [name for name in (*every, *domains.target_only(every)) if name not in classes]
    unknown = others if split.unknown is None else match_names(others, split.unknown)
    absent = dict.fromkeys([*others, *match_names(every, split.source_only)], LEFT_OUT)
    return domains.numbered(classes, numbers, numbers | absent | dict.fromkeys(unknown, len(classes)))


def _partial(domains: TaskDomains, known: Sequence[str]) -> TaskData:
    """The model learns every class, and the target keeps only the known ones."""
    every = domains.source_classes()
    kept = _class_split(domains.dataset, known, every).known or every
    task = domains.closed_set()
    return replace(task, target=task.target[np.isin(task.target.labels, [NO_LABEL, *map(every.index, kept)])])


def _retrieval(domains: TaskDomains) -> TaskData:
    """All of the target's classes are new, so none has a number."""
    classes = domains.source_classes()
    if domains.sources and match_names(class_names(domains.targets), classes):
        raise DazooError(
            f"The target shares classes with the sources, which {domains.dataset.name} does not allow. "
            f"Its tasks are: {listing(domains.dataset.tasks)}."
        )
    numbers = {name: number for number, name in enumerate(classes)}
    return domains.numbered(classes, numbers, dict.fromkeys([*classes, *domains.target_only(classes)], len(classes)))


def _clustering(domains: TaskDomains, clusters: int | None) -> TaskData:
    """The sources lose their labels. The target keeps them, for scoring."""
    found = class_names([*domains.sources, *domains.targets])
    if (count := clusters or len(found)) < 2:
        raise DazooError("The data has no class folders to count. Say how many clusters with --clusters K.")
    return domains.numbered(
        [f"cluster-{number}" for number in range(count)],
        dict.fromkeys(found, NO_LABEL),
        {name: number for number, name in enumerate(found)},
        unlabelled_source=NO_LABEL,
    )


def _class_split(dataset: Dataset, known: Sequence[str], classes: Sequence[str]) -> ClassSplit:
    """The split that `--known` names or lists, with the known classes spelled as in `classes`."""
    named = {name_key(name): split for name, split in dataset.class_splits.items()}
    keys = set(map(name_key, classes))
    split = named.get(name_key(known[0])) if len(known) == 1 else None
    split = split or ClassSplit(rejoined(known, lambda name: name_key(name) in keys))
    matched = {name: found for name in split.known for found in match_names([name], classes).values()}
    for name in sorted(set(split.known) - matched.keys()):
        raise unknown_name("class in --known", name, [*classes, *dataset.class_splits])
    return replace(split, known=list(matched.values()))

"""From a data set and a choice of domains to one table of classes and the images of each role."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dazoo_core.config import RunConfig
from dazoo_core.data.protocols import USUAL_SHOTS, move_shots
from dazoo_core.data.samples import NO_LABEL, TEST, TRAIN, VALIDATION, Samples
from dazoo_core.data.store import Array
from dazoo_core.errors import DazooError, listing, unknown_name
from dazoo_core.interfaces.dataset import ClassSplit, Dataset, Domain, name_key
from dazoo_core.progress import note
from dazoo_core.settings import OPEN_SETTINGS

UNKNOWN = "unknown"
_LEFT_OUT = -2


@dataclass(frozen=True)
class TaskData:
    """A task's images. The target's labels are here for scoring; the data feed is never given them."""

    dataset: Dataset
    classes: tuple[str, ...]
    """What the model predicts: the known classes, or clusters."""
    source: Samples
    target: Samples
    shot_domains: int = 0
    """How many of the last source domains are the targets' labelled shots."""

    @property
    def shots(self) -> Array:
        """A mask of the source images that are shots."""
        return self.source.domains >= len(self.source.origins) - self.shot_domains

    def source_parts(self, holdout: float, seed: int) -> tuple[Array, Array]:
        """The positions of training and of validation images: official, or a share of each class."""
        source = self.source
        held = source.splits == VALIDATION
        for domain in range(len(source.origins) - self.shot_domains):
            own = np.flatnonzero(source.domains == domain)
            if held[own].any():
                continue
            own = np.random.default_rng([seed, domain]).permutation(own)
            own = own[np.argsort(source.labels[own], kind="stable")]
            for members in np.split(own, np.flatnonzero(np.diff(source.labels[own])) + 1):
                if source.labels[members[0]] != NO_LABEL:
                    held[members[: int(len(members) * holdout)]] = True
        return np.flatnonzero(~held), np.flatnonzero(held)

    def target_parts(self) -> tuple[Array, Array]:
        """Masks of the target images that are adapted to, and of those that are scored."""
        target = self.target
        tested = target.splits == TEST
        count = len(target.origins)
        has_test = np.bincount(target.domains[tested], minlength=count) > 0
        has_rest = np.bincount(target.domains[~tested], minlength=count) > 0
        return ~tested | ~has_rest[target.domains], tested | ~has_test[target.domains]


def task_domains(dataset: Dataset, config: RunConfig) -> tuple[list[Domain], list[Domain]]:
    """The sources and the targets, each once and by name. Only the targets of a stream keep their given order."""
    return _domains(dataset, config.source), _domains(dataset, config.target, as_given=config.setting == "online")


def resolve_task(
    dataset: Dataset, config: RunConfig, keys: Callable[[Domain], Array], classes: Sequence[str] | None = None
) -> TaskData:
    """Check a task and index its images with `keys`. `classes` are those of the saved run that it starts from."""
    sources, targets = task_domains(dataset, config)
    if both := {domain.name for domain in sources} & {domain.name for domain in targets}:
        raise DazooError(f"{listing(both)} is both a source and a target, so its labels would reach training.")
    if config.known and config.setting not in (*OPEN_SETTINGS, "partial"):
        raise DazooError("--known applies to --setting open-set, partial or universal. Add one, or drop --known.")
    for option, setting in {"clusters": "clustering", "shots": "semi-supervised", "stream": "online"}.items():
        if getattr(config, option) and config.setting != setting:
            raise DazooError(f"--{option} applies to --setting {setting}. Add that, or drop --{option}.")
    if config.start and config.setting == "semi-supervised":
        raise DazooError("Shots are trained on beside the source, which --start does not read. Give --source instead.")
    if dataset.new_classes and config.setting not in ("closed-set", "generalization", "source-free"):
        raise DazooError(f"{dataset.name} has no {config.setting} task: its targets share no class with its sources.")
    if config.setting == "clustering":
        table, source_numbers, target_numbers = _cluster_tables(config, sources, targets)
    else:
        table, source_numbers, target_numbers = _class_tables(dataset, config, sources, targets, classes)
    source = Samples.of(sources, [keys(d) for d in sources], [_numbers(d, source_numbers) for d in sources])
    target = Samples.of(targets, [keys(d) for d in targets], [_numbers(d, target_numbers) for d in targets])
    source = source[(source.labels != _LEFT_OUT) & (source.splits != TEST)]
    target = target[target.labels != _LEFT_OUT]
    task = TaskData(dataset, table, source, target)
    if config.setting == "online":  # a stream is what is scored, and nothing more
        task = replace(task, target=(target := target[task.target_parts()[1]]))
        if config.stream == "sorted" and (target.labels == NO_LABEL).any():
            raise DazooError("--stream sorted needs every target image's class, and some have none. Drop --stream.")
    elif config.setting == "semi-supervised" and sources:
        source, target = move_shots(source, target, table, config.shots or USUAL_SHOTS, config.seed)
        task = TaskData(dataset, table, source, target, shot_domains=len(targets))
    for samples, usable in (source, source.splits == TRAIN), (target, np.full(len(target), True)):
        for number, domain in enumerate(samples.origins):
            if not (usable & (samples.domains == number)).any():
                option = "--shots" if task.shot_domains else "--known"
                raise DazooError(f"{domain.name!r} has no image to use in this task. Check {option} and its splits.")
    if shared := _shared_images(source, target):
        note(f"{shared:,} of {len(target):,} target images are also source images. `dazoo data check` lists them.")
    return task


Numbers = dict[str, int]
"""From the `name_key` of a class to its number. A class that is absent is left out of the task."""


def class_names(domains: Iterable[Domain]) -> dict[str, str]:
    """The domains' classes, from `name_key` to one spelling, sorted."""
    names = {label for domain in domains for label in set(domain.labels or ()) if label is not None}
    return dict(sorted({name_key(name): name for name in sorted(names, reverse=True)}.items()))


def _domains(dataset: Dataset, names: Sequence[str], as_given: bool = False) -> list[Domain]:
    found = {(domain := dataset.domain(name)).name: domain for name in names}
    return [found[name] for name in (found if as_given else sorted(found))]


def _shared_images(source: Samples, target: Samples) -> int:
    shared = np.full(len(target), False)
    for number in range(len(source.origins)):
        keys = source.keys[source.domains == number]  # sorted
        shared |= keys[np.searchsorted(keys, target.keys).clip(max=len(keys) - 1)] == target.keys
    return int(shared.sum())


def _numbers(domain: Domain, numbers: Numbers) -> Array:
    if domain.labels is None:
        return np.full(len(domain), NO_LABEL)
    by_name = {
        name: NO_LABEL if name is None else numbers.get(name_key(name), _LEFT_OUT) for name in set(domain.labels)
    }
    return np.array([by_name[name] for name in domain.labels], np.int64)


def _cluster_tables(
    config: RunConfig, sources: list[Domain], targets: list[Domain]
) -> tuple[tuple[str, ...], Numbers, Numbers]:
    found = class_names(sources + targets)
    count = config.clusters or len(found)
    if count < 2:
        raise DazooError("The data has no class folders to count. Say how many clusters with --clusters K.")
    table = tuple(f"cluster-{number}" for number in range(count))
    return table, dict.fromkeys(found, NO_LABEL), {key: number for number, key in enumerate(found)}


def _class_tables(
    dataset: Dataset, config: RunConfig, sources: list[Domain], targets: list[Domain], saved: Sequence[str] | None
) -> tuple[tuple[str, ...], Numbers, Numbers]:
    for domain in sources:
        if domain.labels is None or None in domain.labels:
            example = domain.paths[domain.labels.index(None) if domain.labels else 0] if len(domain) else "none"
            raise DazooError(
                f"The source {domain.name!r} has images without a class (the first: {example}). "
                "Give each a class folder or a label, or use this domain as the target."
            )
    declared = saved or dataset.classes
    table = {name_key(name): name for name in declared} if declared else class_names(sources)
    in_target = class_names(targets)
    if strays := {key: name for key, name in class_names(sources).items() if key not in table}:
        raise DazooError(f"{dataset.name} has no class {listing(strays.values())}. Remove or rename its folder.")
    split = _class_split(dataset, config.known, table)
    kept = {name_key(name) for name in split.known} or set(table)
    if config.setting in OPEN_SETTINGS:
        if saved and kept != set(table):
            raise DazooError(f"The saved run knows {listing(saved)}, which --known cannot change. Drop --known.")
        table = {key: name for key, name in table.items() if key in kept}
        if UNKNOWN in table:
            raise DazooError("In an open-set task no source class may be named 'unknown'. Leave it out of --known.")
    if len(table) < 2:
        raise DazooError(
            f"Training needs two or more classes, but the source has only: {listing(table.values())}. "
            "Expected images as DOMAIN/CLASS/IMAGE.jpg."
        )
    numbers = {key: number for number, key in enumerate(table)}
    extra = {key: name for key, name in in_target.items() if key not in table}
    if dataset.new_classes:
        if sources and len(extra) < len(in_target):
            raise DazooError(
                f"The target shares classes with the sources, which {dataset.name} does not allow. "
                f"Its tasks are: {listing(dataset.tasks)}."
            )
        return tuple(table.values()), numbers, dict.fromkeys(in_target, len(table))
    if config.setting in OPEN_SETTINGS:
        unknown = extra if split.unknown is None else map(name_key, split.unknown)
        absent = dict.fromkeys(map(name_key, split.source_only), _LEFT_OUT)
        return tuple(table.values()), numbers, dict.fromkeys(unknown, len(table)) | numbers | absent
    if extra:
        raise DazooError(
            f"The target has classes that no source has: {listing(extra.values())}. "
            "Rename them if they are source classes, or use --setting open-set. "
            "Folders that are not classes can go into one named `unlabelled`."
        )
    return tuple(table.values()), numbers, {key: numbers[key] for key in kept}


def _class_split(dataset: Dataset, known: Sequence[str], table: dict[str, str]) -> ClassSplit:
    named = {name_key(name): split for name, split in dataset.class_splits.items()}
    split = named.get(name_key(known[0])) if len(known) == 1 else None
    split = split or ClassSplit(known)
    for name in split.known:
        if name_key(name) not in table:
            raise unknown_name("class in --known", name, [*table.values(), *dataset.class_splits])
    return split
